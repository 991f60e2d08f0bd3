// RUN: numfuse-opt --resolve-overlaps %s | FileCheck %s
!row = !nf.view<1, f64>
!value = tensor<?xf64>

// CHECK-LABEL: @overlaps
// Odd elements go to even ones in place.
// CHECK: %[[ODD:.*]] = nf.read
// CHECK-NEXT: nf.write %[[ODD]]
// A shift goes through a temporary.
// CHECK-NEXT: %[[HEAD:.*]] = nf.read
// CHECK: nf.alloc
// CHECK: nf.write %[[HEAD]] to %[[TEMPORARY:.*]] :
// CHECK-NEXT: %[[COPY:.*]] = nf.read %[[TEMPORARY]]
// CHECK-NEXT: nf.write %[[COPY]]
func.func @overlaps(%n: index, %m: index, %a: !nf.buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %from = nf.view %a[%c0] extents(%n) strides(%c8) : !row
  %even = nf.reindex %from extents(%m) starts(%c0) steps(%c2) axes [0] : !row -> !row
  %odd = nf.reindex %from extents(%m) starts(%c1) steps(%c2) axes [0] : !row -> !row
  %head = nf.reindex %from extents(%m) starts(%c0) steps(%c1) axes [0] : !row -> !row
  %tail = nf.reindex %from extents(%m) starts(%c1) steps(%c1) axes [0] : !row -> !row
  %x = nf.read %odd : !row
  nf.write %x to %even : !row
  %y = nf.read %head : !row
  nf.write %y to %tail : !row
  return
}

// CHECK-LABEL: @owned_buffer_is_swapped
// CHECK: %[[OLD:.*]] = nf.take
// CHECK: %[[NEW:.*]] = nf.alloc
// CHECK: nf.write
// CHECK-NEXT: nf.swap %[[OLD]], %[[NEW]]
func.func @owned_buffer_is_swapped(%n: index, %bytes: index, %given: !nf.buffer) -> !nf.buffer {
  %a = nf.take %given, %bytes
  %zero = arith.constant 0 : index
  %stride = arith.constant 8 : index
  %all = nf.view whole %a[%zero] extents(%n) strides(%stride) : !row
  %x = nf.read %all : !row
  %rolled = nf.roll %x from %stride axis 0 : !value
  nf.write %rolled to %all : !row
  return %a : !nf.buffer
}
