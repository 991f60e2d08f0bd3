// RUN: numfuse-opt --lower-for-cpu=vector-bytes=32 %s | FileCheck %s

// A cheap sum takes four vectors a step.
// The workgroup ABI, one plain copy of the body and one masked, and a second entry to finish.
// CHECK: llvm.func @total(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr)
// CHECK: llvm.load {{.*}} -> vector<32xi32>
// CHECK: llvm.intr.masked.load {{.*}} -> vector<32xi32>
// CHECK: llvm.func @total_finish(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr)
// CHECK: llvm.store {{.*}} : i32, !llvm.ptr
nf.kernel @total rank 1 over 1 {
^bb0(%i: index, %input: !nf.buffer, %output: !nf.buffer):
  %stride = arith.constant 4 : index
  %address = arith.muli %i, %stride : index
  %x = nf.load %input[%address] : si32
  nf.accumulate "sum" %x to %output : si32
}
