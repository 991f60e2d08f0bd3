// RUN: numfuse-opt --save-once --cut-tape %s | FileCheck %s

// The array is overwritten after a loop that reads all of it again and again.
// CHECK: %[[COPY:.*]] = nf.copy
// CHECK-NEXT: nf.push %[[COPY]]
// CHECK-NOT: nf.push
// CHECK: reverse
// CHECK: %[[SAVED:.*]] = nf.pop
// CHECK: scf.for
// CHECK-NOT: nf.pop
// CHECK: nf.view whole %[[SAVED]]
func.func @read_often(%n: index, %steps: index, %x: f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %bytes = arith.muli %n, %c8 : index
  %out = nf.alloc %bytes
  %stack = nf.stack
  nf.derivative 1 budget %c0 {
    %buffer = nf.alloc %bytes
    scf.for %i = %c0 to %steps step %c1 {
      %view = nf.view whole %buffer[%c0] extents(%n) strides(%c8) : !nf.view<1, f64>
      %all = nf.read %view : !nf.view<1, f64>
      nf.push %all on %stack : tensor<?xf64>
    }
    %view = nf.view whole %buffer[%c0] extents(%n) strides(%c8) : !nf.view<1, f64>
    %other = nf.splat %x extents(%n) : tensor<?xf64>
    nf.write %other to %view : !nf.view<1, f64>
    nf.end
  } reverse {
    scf.for %i = %c0 to %steps step %c1 {
      %all = nf.pop %stack extents(%n) : tensor<?xf64>
      %view = nf.view whole %out[%c0] extents(%n) strides(%c8) : !nf.view<1, f64>
      nf.write %all to %view : !nf.view<1, f64>
    }
    nf.end
  }
  nf.pull 1
  return
}
