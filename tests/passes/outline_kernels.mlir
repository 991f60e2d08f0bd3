// RUN: numfuse-opt --outline-kernels %s | FileCheck %s
!grid = !nf.view<2, f64>
!value = tensor<?x?xf64>

// Rows that follow each other in memory become one loop, and both sizes share the kernel.
// CHECK: nf.dispatch @[[KERNEL:k[0-9a-f]+]] extents(%{{[0-9]+}})
// CHECK: nf.dispatch @[[KERNEL]] extents(%{{[0-9]+}})
// CHECK: nf.kernel @[[KERNEL]] rank 1 over 0
// CHECK: %[[X:.*]] = nf.load
// CHECK-NEXT: %[[Y:.*]] = nf.map "sqrt"(%[[X]]) : (f64) -> f64
// CHECK-NEXT: nf.store %[[Y]]
// CHECK-NOT: nf.kernel
func.func @two_sizes(%n: index, %m: index, %a: !nf.buffer, %b: !nf.buffer) {
  %zero = arith.constant 0 : index
  %item = arith.constant 8 : index
  %row = arith.muli %m, %item : index
  %oblong = nf.view %a[%zero] extents(%n, %m) strides(%row, %item) : !grid
  %square = nf.view %b[%item] extents(%m, %m) strides(%row, %item) : !grid
  %x = nf.read %oblong : !grid
  %rootOfX = nf.map "sqrt"(%x) : (!value) -> !value
  nf.write %rootOfX to %oblong : !grid
  %y = nf.read %square : !grid
  %rootOfY = nf.map "sqrt"(%y) : (!value) -> !value
  nf.write %rootOfY to %square : !grid
  return
}
