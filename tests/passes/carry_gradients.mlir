// RUN: numfuse-opt --carry-gradients %s | FileCheck %s

// A loop carries the cell, and a branch gives what it adds.
// CHECK: reverse
// CHECK: %[[ZERO:.*]] = nf.constant [0, 0]
// CHECK: %[[TOTAL:.*]] = scf.for {{.*}} iter_args(%[[SO_FAR:.*]] = %[[ZERO]])
// CHECK: %[[MORE:.*]] = scf.if
// CHECK-NEXT: scf.yield %arg2
// What comes from the iteration before is added last.
// CHECK: %[[OWN:.*]] = nf.map "add"(%[[MORE]], %arg1)
// CHECK-NEXT: %[[NEXT:.*]] = nf.map "add"(%[[OWN]], %[[SO_FAR]])
// CHECK-NEXT: scf.yield %[[NEXT]]
// CHECK: nf.callback 0(%[[TOTAL]])
// CHECK-NOT: nf.cell
func.func @cell(%n: index, %x: f64, %y: f64, %test: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  nf.derivative 1 budget %c0 {
    nf.end
  } reverse {
    %cell = nf.cell f64
    scf.for %i = %c0 to %n step %c1 {
      nf.credit %x to %cell : f64
      scf.if %test {
        nf.credit %y to %cell : f64
      } else {
      }
    }
    %total = nf.balance %cell : f64
    nf.callback 0(%total) fresh 0 : (f64) -> ()
    nf.end
  }
  nf.pull 1
  return
}
