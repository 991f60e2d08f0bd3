// RUN: numfuse-opt --alternate-buffers %s | FileCheck %s

// CHECK: %[[FIRST:.*]] = nf.alloc
// CHECK-NEXT: %[[SECOND:.*]] = nf.alloc
// CHECK: scf.for {{.*}} iter_args(%[[OLD:.*]] = %[[FIRST]], %[[NEW:.*]] = %[[SECOND]])
// CHECK: %[[ALL:.*]] = nf.insert
// CHECK: %[[TO:.*]] = nf.view whole %[[NEW]]
// CHECK-NEXT: nf.write %[[ALL]] to %[[TO]]
// CHECK-NEXT: scf.yield %[[NEW]], %[[OLD]]
func.func @stencil(%n: index, %steps: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %bytes = arith.muli %n, %c8 : index
  %inner = arith.subi %n, %c2 : index
  %u = nf.alloc %bytes
  scf.for %i = %c0 to %steps step %c1 {
    %all = nf.view whole %u[%c0] extents(%n) strides(%c8) : !nf.view<1, f64>
    %left = nf.reindex %all extents(%inner) starts(%c0) steps(%c1) axes [0] : !nf.view<1, f64> -> !nf.view<1, f64>
    %middle = nf.reindex %all extents(%inner) starts(%c1) steps(%c1) axes [0] : !nf.view<1, f64> -> !nf.view<1, f64>
    %value = nf.read %left : !nf.view<1, f64>
    nf.write %value to %middle : !nf.view<1, f64>
  }
  return
}
