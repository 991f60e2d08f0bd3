// RUN: numfuse-opt --group-statements %s | FileCheck %s
!row = !nf.view<1, f64>
!value = tensor<?xf64>

// The third statement needs all of the first, and the last moves up past it.
// CHECK: nf.write {{.*}}group = 0
// CHECK: nf.write {{.*}}group = 0
// CHECK: nf.write {{.*}}group = 1
// CHECK: nf.write {{.*}}group = 0
func.func @groups(%n: index, %a: !nf.buffer, %b: !nf.buffer, %c: !nf.buffer, %d: !nf.buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %from = nf.view %a[%c0] extents(%n) strides(%c8) : !row
  %second = nf.view %b[%c0] extents(%n) strides(%c8) : !row
  %third = nf.view %c[%c0] extents(%n) strides(%c8) : !row
  %fourth = nf.view %d[%c0] extents(%n) strides(%c8) : !row
  %x = nf.read %from : !row
  nf.write %x to %second : !row
  %y = nf.read %second : !row
  nf.write %y to %fourth : !row
  %rolled = nf.roll %y from %c1 axis 0 : !value
  nf.write %rolled to %third : !row
  %z = nf.read %fourth : !row
  nf.write %z to %from : !row
  return
}
