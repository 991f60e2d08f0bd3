// RUN: numfuse-opt --unroll-short-sums %s | FileCheck %s
!value = tensor<?x?xsi64>

// CHECK-COUNT-5: nf.reindex
// CHECK-COUNT-4: nf.map "add"
// CHECK-NEXT: %[[LONG:.*]] = nf.reduce "sum"
// CHECK-NEXT: return %{{.*}}, %[[LONG]]
func.func @sums(%n: index, %x: si64) -> (tensor<?xsi64>, tensor<?xsi64>) {
  %five = arith.constant 5 : index
  %narrow = nf.splat %x extents(%n, %five) : !value
  %wide = nf.splat %x extents(%five, %n) : !value
  %short = nf.reduce "sum" %narrow over 1 : !value -> tensor<?xsi64>
  %long = nf.reduce "sum" %wide over 1 : !value -> tensor<?xsi64>
  return %short, %long : tensor<?xsi64>, tensor<?xsi64>
}
