// RUN: numfuse-opt --lift-loops %s | FileCheck %s
!row = !nf.view<1, f64>
!element = !nf.view<0, f64>

// CHECK-LABEL: @independent
// CHECK: scf.for
// CHECK: %[[X:.*]] = nf.read {{.*}} : !nf.view<1, f64>
// CHECK: %[[Y:.*]] = nf.map "sqrt"(%[[X]])
// CHECK: nf.write %[[Y]] to {{.*}} : !nf.view<1, f64>
// CHECK-NOT: nf.set
func.func @independent(%n: index, %a: !nf.buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %n step %c1 {
    %all = nf.view %a[%c0] extents(%n) strides(%c8) : !row
    %own = nf.reindex %all extents() starts(%i) steps(%c0) axes [-1] : !row -> !element
    %x = nf.get %own : !element
    %y = nf.map "sqrt"(%x) : (f64) -> f64
    nf.set %y to %own : !element
  }
  return
}

// CHECK-LABEL: @recurrence
// CHECK: nf.get
// CHECK-NEXT: nf.set
func.func @recurrence(%n: index, %a: !nf.buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %n step %c1 {
    %j = arith.addi %i, %c1 : index
    %all = nf.view %a[%c0] extents(%n) strides(%c8) : !row
    %own = nf.reindex %all extents() starts(%i) steps(%c0) axes [-1] : !row -> !element
    %next = nf.reindex %all extents() starts(%j) steps(%c0) axes [-1] : !row -> !element
    %x = nf.get %own : !element
    nf.set %x to %next : !element
  }
  return
}

// CHECK-LABEL: @steps
// CHECK: nf.write ordered {{.*}} : !nf.view<2, f64>
func.func @steps(%n: index, %steps: index, %a: !nf.buffer) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  scf.for %i = %c0 to %steps step %c1 {
    %all = nf.view %a[%c0] extents(%n) strides(%c8) : !row
    %x = nf.read %all : !row
    %y = nf.map "sqrt"(%x) : (tensor<?xf64>) -> tensor<?xf64>
    nf.write %y to %all : !row
  }
  return
}
