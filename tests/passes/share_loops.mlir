// RUN: numfuse-opt --share-loops %s | FileCheck %s
!grid = !nf.view<2, f64>
!row = !nf.view<1, f64>

// The rows are shared out, but not the steps, which all write the same ones.
// CHECK: scf.for
// CHECK-NEXT: nf.share %arg0
// CHECK-NEXT: ^bb0(%[[FIRST:.*]]: index, %[[LENGTH:.*]]: index)
// CHECK-NEXT: scf.for %[[K:.*]] = %c0 to %[[LENGTH]]
// CHECK-NEXT: arith.addi %[[FIRST]], %[[K]]
func.func @triangle(%n: index, %pitch: index, %a: !nf.buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %step = %c0 to %n step %c1 {
    scf.for %i = %c0 to %n step %c1 {
      %all = nf.view %a[%c0] extents(%n, %n) strides(%pitch, %c8) : !grid
      %own = nf.reindex %all extents(%i) starts(%i, %c0) steps(%c0, %c1) axes [-1, 0] : !grid -> !row
      %x = nf.read %own : !row
      %y = nf.map "sqrt"(%x) : (tensor<?xf64>) -> tensor<?xf64>
      nf.write %y to %own : !row
    }
  }
  return
}
