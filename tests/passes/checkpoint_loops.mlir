// RUN: numfuse-opt --checkpoint-loops --remove-tapes --inline-derivative %s | FileCheck %s --implicit-check-not=nf.push --implicit-check-not=nf.pop

// Each segment that the schedule gives runs with a tape or without.
// CHECK: %[[RECORDS:.*]] = nf.list
// CHECK: scf.while
// CHECK: nf.schedule %[[RECORDS]]
// CHECK: scf.for
// CHECK-DAG: nf.set
// CHECK-DAG: nf.map "sin"
// CHECK: else
// CHECK: scf.for
// CHECK-NEXT: nf.map "sin"
// Where the reverse pass finds no tape, it runs the same from a snapshot.
// CHECK: scf.while
// CHECK: nf.schedule
// CHECK-COUNT-2: nf.map "sin"
// CHECK: nf.item
// CHECK: scf.for
// CHECK: %[[SAVED:.*]] = nf.get
// CHECK-NEXT: nf.callback 0(%[[SAVED]])
func.func @recurrence(%n: index, %first: f64, %budget: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %stack = nf.stack
  nf.derivative 1 budget %budget {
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
