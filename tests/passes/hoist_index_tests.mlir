// RUN: numfuse-opt --hoist-index-tests %s | FileCheck %s

// The index that follows the counter is tested before the loop. The one from memory cannot be.
// CHECK: scf.if
// CHECK-NEXT: scf.for
// CHECK-NOT: with 0
// CHECK: nf.check_index {{.*}} with 1
// CHECK: } else {
// CHECK-NEXT: scf.for
// CHECK: nf.check_index {{.*}} with 0
// CHECK: nf.check_index {{.*}} with 1
func.func @gather(%count: index, %first: index, %extent: index, %a: !nf.buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %k = %c0 to %count step %c1 {
    %i = arith.addi %first, %k : index
    %checked = nf.check_index %i in %extent with 0
    %j = nf.load %a[%checked] : index
    %other = nf.check_index %j in %extent with 1
    nf.store %k to %a[%other] : index
  }
  return
}
