// RUN: numfuse-opt --remove-tapes --inline-derivative --split-input-file %s | FileCheck %s --implicit-check-not=nf.push --implicit-check-not=nf.pop

// One buffer has an element for each iteration.
// CHECK-LABEL: @counted
// CHECK: %[[TAPE:.*]] = nf.alloc
// CHECK: scf.for %[[I:.*]] = {{.*}} iter_args(%[[X:.*]] = %arg1)
// CHECK: nf.view %[[TAPE]]
// CHECK: %[[SLOT:.*]] = nf.reindex {{.*}} starts(%[[I]])
// CHECK-NEXT: nf.set %[[X]] to %[[SLOT]]
// CHECK: nf.view %[[TAPE]]
// CHECK: %[[SAVED:.*]] = nf.get
// CHECK-NEXT: nf.callback 0(%[[SAVED]])
func.func @counted(%n: index, %first: f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %stack = nf.stack
  nf.derivative 1 budget %c0 {
    scf.for %i = %c0 to %n step %c1 iter_args(%x = %first) -> f64 {
      nf.push %x on %stack : f64
      %next = nf.map "sin"(%x) : (f64) -> f64
      scf.yield %next : f64
    }
    nf.end
  } reverse {
    scf.for %i = %c0 to %n step %c1 {
      %x = nf.pop %stack extents() : f64
      nf.callback 0(%x) fresh 0 : (f64) -> ()
    }
    nf.end
  }
  nf.pull 1
  return
}

// -----

// The buffer grows when it is full.
// CHECK-LABEL: @unknown_count
// CHECK: scf.while {{.*}} !nf.buffer
// CHECK: scf.if
// CHECK: nf.copy
// CHECK: nf.set
// CHECK: nf.get
func.func @unknown_count(%first: f64, %limit: f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %values = nf.stack
  %counts = nf.stack
  nf.derivative 1 budget %c0 {
    %last, %count = scf.while (%x = %first, %i = %c0) : (f64, index) -> (f64, index) {
      nf.push %x on %values : f64
      %next = nf.map "sin"(%x) : (f64) -> f64
      %again = nf.map "less"(%limit, %next) : (f64, f64) -> i1
      %done = arith.addi %i, %c1 : index
      scf.condition(%again) %next, %done : f64, index
    } do {
    ^bb0(%x: f64, %i: index):
      scf.yield %x, %i : f64, index
    } attributes {nf.counter = 1}
    nf.push %count on %counts : index
    nf.end
  } reverse {
    %count = nf.pop %counts extents() : index
    scf.for %i = %c0 to %count step %c1 {
      %x = nf.pop %values extents() : f64
      nf.callback 0(%x) fresh 0 : (f64) -> ()
    }
    nf.end
  }
  nf.pull 1
  return
}

// -----

// CHECK-LABEL: @branch
// CHECK: %[[RESULT:.*]] = scf.if %arg0 -> (f64)
// CHECK-NEXT: %[[SINE:.*]] = nf.map "sin"
// CHECK-NEXT: scf.yield %[[SINE]]
// CHECK: nf.callback 0(%[[RESULT]])
func.func @branch(%test: i1, %x: f64) {
  %c0 = arith.constant 0 : index
  %stack = nf.stack
  nf.derivative 1 budget %c0 {
    scf.if %test {
      %sine = nf.map "sin"(%x) : (f64) -> f64
      nf.push %sine on %stack : f64
    } else {
    }
    nf.end
  } reverse {
    scf.if %test {
      %sine = nf.pop %stack extents() : f64
      nf.callback 0(%sine) fresh 0 : (f64) -> ()
    } else {
    }
    nf.end
  }
  nf.pull 1
  return
}
