// RUN: numfuse-opt --lower-elements %s | FileCheck %s
!row = !nf.view<1, f64>
!element = !nf.view<0, f64>

// CHECK: %[[ADDRESS:.*]] = arith.muli %c8{{.*}}, %arg1
// CHECK-NEXT: %[[X:.*]] = nf.load %arg2[%[[ADDRESS]]] : f64
// CHECK-NEXT: nf.store %[[X]] to %arg2[%[[ADDRESS]]]
func.func @one(%n: index, %i: index, %a: !nf.buffer) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %all = nf.view %a[%c0] extents(%n) strides(%c8) : !row
  %own = nf.reindex %all extents() starts(%i) steps(%c0) axes [-1] : !row -> !element
  %x = nf.get %own : !element
  nf.set %x to %own : !element
  return
}
