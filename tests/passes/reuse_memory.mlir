// RUN: numfuse-opt --reuse-memory %s | FileCheck %s

// Two buffers take turns, and a kernel that works point by point overwrites its input.
// CHECK: %[[A:.*]] = nf.take
// CHECK-NEXT: %[[B:.*]] = nf.alloc
// CHECK-NEXT: @stencil {{.*}} buffers(%[[A]], %[[B]])
// CHECK-NEXT: @stencil {{.*}} buffers(%[[B]], %[[A]])
// CHECK-NEXT: @pointwise {{.*}} buffers(%[[A]], %[[A]])
// CHECK-NEXT: return %[[A]]
func.func @steps(%n: index, %bytes: index, %given: !nf.buffer) -> !nf.buffer {
  %a = nf.take %given, %bytes
  %b = nf.alloc %bytes
  %c = nf.alloc %bytes
  %d = nf.alloc %bytes
  nf.dispatch @stencil extents(%n) buffers(%a, %b) footprints [-1, 1]
  nf.swap %a, %b
  nf.dispatch @stencil extents(%n) buffers(%a, %c) footprints [-1, 1]
  nf.dispatch @pointwise extents(%n) buffers(%c, %d) footprints [0, 0]
  return %d : !nf.buffer
}
