// RUN: numfuse-opt --promote-temporaries %s | FileCheck %s
!row = !nf.view<1, f64>

// CHECK-LABEL: @dead_buffer_becomes_a_value
// CHECK-NOT: nf.alloc
// CHECK: %[[EXP:.*]] = nf.map "exp"
// CHECK: %[[TAIL:.*]] = nf.reindex %[[EXP]] {{.*}} tensor<?xf64> -> tensor<?xf64>
// CHECK-NEXT: nf.write %[[TAIL]]
func.func @dead_buffer_becomes_a_value(%n: index, %m: index, %x: tensor<?xf64>, %out: !nf.buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %to = nf.view %out[%c0] extents(%m) strides(%c8) : !row
  %bytes = arith.muli %n, %c8 : index
  %buffer = nf.alloc %bytes
  %all = nf.view whole %buffer[%c0] extents(%n) strides(%c8) : !row
  %exp = nf.map "exp"(%x) : (tensor<?xf64>) -> tensor<?xf64>
  nf.write %exp to %all : !row
  %tail = nf.reindex %all extents(%m) starts(%c1) steps(%c1) axes [0] : !row -> !row
  %read = nf.read %tail : !row
  nf.write %read to %to : !row
  return
}

// CHECK-LABEL: @copy_and_interior_are_one_write
// CHECK: %[[BOTH:.*]] = nf.insert %arg2 into %arg1
// CHECK-NEXT: nf.write %[[BOTH]]
// CHECK-NEXT: return
func.func @copy_and_interior_are_one_write(%n: index, %old: tensor<?xf64>, %new: tensor<?xf64>) -> !nf.buffer {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %bytes = arith.muli %n, %c8 : index
  %buffer = nf.alloc %bytes
  %all = nf.view whole %buffer[%c0] extents(%n) strides(%c8) : !row
  %fewer = arith.subi %n, %c1 : index
  %inside = nf.reindex %all extents(%fewer) starts(%c1) steps(%c1) axes [0] : !row -> !row
  nf.write %old to %all : !row
  nf.write %new to %inside : !row
  return %buffer : !nf.buffer
}
