// RUN: numfuse-opt --hoist-invariants %s | FileCheck %s

// CHECK: nf.derivative
// CHECK-NEXT: nf.map "sin"
// CHECK-NEXT: scf.for
// CHECK-NEXT: nf.map "cos"
// CHECK-NEXT: scf.for
// An array value stays in the block that uses it.
// CHECK-NEXT: nf.splat
// CHECK-NEXT: nf.map "multiply"
func.func @nest(%n: index, %x: f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  nf.derivative 1 budget %c0 {
    scf.for %i = %c0 to %n step %c1 iter_args(%outer = %x) -> f64 {
      %last = scf.for %j = %c0 to %n step %c1 iter_args(%inner = %x) -> f64 {
        %constant = nf.map "sin"(%x) : (f64) -> f64
        %slow = nf.map "cos"(%outer) : (f64) -> f64
        %array = nf.splat %constant extents(%n) : tensor<?xf64>
        %fast = nf.map "multiply"(%slow, %inner) : (f64, f64) -> f64
        scf.yield %fast : f64
      }
      scf.yield %last : f64
    }
    nf.end
  }
  return
}
