// RUN: numfuse-opt --split-components %s | FileCheck %s
!field = tensor<?x?x?xf64>

// One pass can then find each weight once for all three sums.
// CHECK-COUNT-3: nf.reduce "sum" {{.*}} tensor<?x?xf64> -> tensor<?xf64>
// CHECK-NOT: nf.reduce
func.func @weighted(%n: index, %x: f64) -> tensor<?x?xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %distances = nf.splat %x extents(%n, %n) : tensor<?x?xf64>
  %weights = nf.map "sqrt"(%distances) : (tensor<?x?xf64>) -> tensor<?x?xf64>
  %terms = nf.reindex %weights extents(%n, %n, %c3) starts(%c0, %c0) steps(%c1, %c1) axes [0, 1] : tensor<?x?xf64> -> !field
  %sums = nf.reduce "sum" %terms over leading 1 : !field -> tensor<?x?xf64>
  return %sums : tensor<?x?xf64>
}
