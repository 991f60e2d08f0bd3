// RUN: numfuse-opt --store-costly-values %s | FileCheck %s
!row = !nf.view<1, f64>
!value = tensor<?xf64>

// Both functions are needed at three shifts, and only the costly one is stored.
// CHECK: nf.map "negative"
// CHECK-NEXT: %[[EXP:.*]] = nf.map "exp"
// CHECK: nf.alloc
// CHECK: nf.write %[[EXP]]
// CHECK-NOT: nf.alloc
func.func @shifts(%n: index, %a: !nf.buffer, %b: !nf.buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %from = nf.view %a[%c0] extents(%n) strides(%c8) : !row
  %to = nf.view %b[%c0] extents(%n) strides(%c8) : !row
  %x = nf.read %from : !row
  %cheap = nf.map "negative"(%x) : (!value) -> !value
  %costly = nf.map "exp"(%x) : (!value) -> !value
  %cheap1 = nf.roll %cheap from %c1 axis 0 : !value
  %cheap2 = nf.roll %cheap from %c2 axis 0 : !value
  %costly1 = nf.roll %costly from %c1 axis 0 : !value
  %costly2 = nf.roll %costly from %c2 axis 0 : !value
  %one = nf.map "clip"(%cheap, %cheap1, %cheap2) : (!value, !value, !value) -> !value
  %other = nf.map "clip"(%costly, %costly1, %costly2) : (!value, !value, !value) -> !value
  %sum = nf.map "add"(%one, %other) : (!value, !value) -> !value
  nf.write %sum to %to : !row
  return
}
