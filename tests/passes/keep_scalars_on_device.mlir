// RUN: numfuse-opt --keep-scalars-on-device %s | FileCheck %s

// A scalar goes from one iteration's array to the next one's without the host.
// CHECK-LABEL: @carried
// CHECK-NOT: nf.get
// CHECK: scf.for
// CHECK-NOT: iter_args
// CHECK-NOT: nf.get
// CHECK: nf.map "sqrt"({{.*}}) : (tensor<f64>)
// CHECK-NOT: nf.get
// CHECK: return
func.func @carried(%a: !nf.buffer, %n: index, %first: f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%s = %first) -> (f64) {
    %all = nf.view whole %a[%c0] extents(%n) strides(%c8) : !nf.view<1, f64>
    %one = nf.view %a[%c8] extents() strides() : !nf.view<0, f64>
    %x = nf.get %one : !nf.view<0, f64>
    %root = nf.map "sqrt"(%x) : (f64) -> f64
    %filled = nf.splat %s extents(%n) : tensor<?xf64>
    nf.write %filled to %all : !nf.view<1, f64>
    scf.yield %root : f64
  }
  return
}

// The host needs this one for a test anyway.
// CHECK-LABEL: @tested
// CHECK: %[[X:.*]] = nf.get
// CHECK: nf.splat %[[X]]
func.func @tested(%a: !nf.buffer, %n: index) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %all = nf.view whole %a[%c0] extents(%n) strides(%c8) : !nf.view<1, f64>
  %one = nf.view %a[%c8] extents() strides() : !nf.view<0, f64>
  %x = nf.get %one : !nf.view<0, f64>
  %bad = nf.map "isnan"(%x) : (f64) -> i1
  nf.fail_if %bad with 0()
  %filled = nf.splat %x extents(%n) : tensor<?xf64>
  nf.write %filled to %all : !nf.view<1, f64>
  return
}
