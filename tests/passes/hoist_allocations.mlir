// RUN: numfuse-opt --hoist-allocations %s | FileCheck %s

// CHECK: %[[BYTES:.*]] = arith.muli %arg0
// CHECK-NEXT: nf.alloc %[[BYTES]]
// CHECK-NEXT: scf.for
// CHECK-NEXT: nf.alloc {{.*}} {on_stack}
// What grows, and what is carried to the next iteration, stay.
// CHECK-NEXT: nf.alloc %arg{{[0-9]+$}}
// CHECK-NEXT: nf.alloc %[[BYTES]]
func.func @temporaries(%n: index, %given: !nf.buffer) -> !nf.buffer {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %last = scf.for %k = %c0 to %n step %c8 iter_args(%old = %given) -> !nf.buffer {
    %bytes = arith.muli %n, %c8 : index
    %scratch = nf.alloc %bytes
    %small = nf.alloc %c8
    %growing = nf.alloc %k
    %new = nf.alloc %bytes
    nf.dispatch @step extents(%n) buffers(%old, %scratch, %small, %growing, %new) footprints [-1, -1, -1, -1, -1]
    scf.yield %new : !nf.buffer
  }
  return %last : !nf.buffer
}
