// RUN: numfuse-opt --split-at-barriers %s | FileCheck %s

// The loop becomes the block's. A loaded value waits in the thread's memory, and an address is
// computed again.
// CHECK-LABEL: @uniform
// CHECK: %[[SLOT:.*]] = nf.alloc
// CHECK: scf.for
// CHECK: nf.threads
// CHECK: %[[X:.*]] = nf.load
// CHECK: nf.store %[[X]] to %[[SLOT]]
// CHECK: nf.threads
// CHECK-DAG: nf.load %[[SLOT]]
// CHECK-DAG: arith.muli
// CHECK-NOT: nf.fail_if
nf.thread_kernel @uniform {
^bb0(%t: index, %t1: index, %t2: index, %b: index, %b1: index, %b2: index, %d: index, %d1: index,
     %d2: index, %g: index, %g1: index, %g2: index, %a: !nf.buffer):
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %b step %c1 {
    %at = arith.muli %t, %c8 : index
    %x = nf.load %a[%at] : f64
    nf.barrier with 0
    nf.store %x to %a[%at] : f64
  }
  nf.end
}

// Where the threads may part, the barrier is checked.
// CHECK-LABEL: @divergent
// CHECK: scf.while
// CHECK: nf.fail_if {{.*}} with 7
// CHECK-NOT: nf.barrier
nf.thread_kernel @divergent {
^bb0(%t: index, %t1: index, %t2: index, %b: index, %b1: index, %b2: index, %d: index, %d1: index,
     %d2: index, %g: index, %g1: index, %g2: index):
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %t step %c1 {
    nf.barrier with 7
  }
  nf.end
}
