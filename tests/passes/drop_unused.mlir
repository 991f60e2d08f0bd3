// RUN: numfuse-opt --drop-unused --merge-equal-values %s | FileCheck %s --implicit-check-not=log

// CHECK: scf.for {{.*}} -> (f64) {
// CHECK-NEXT: %[[SINE:.*]] = nf.map "sin"
// CHECK-NEXT: nf.map "add"(%[[SINE]], %[[SINE]])
// CHECK-NEXT: scf.yield
func.func @unwanted_sum(%n: index, %first: f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last, %total = scf.for %i = %c0 to %n step %c1 iter_args(%x = %first, %sum = %first) -> (f64, f64) {
    %term = nf.map "log"(%x) : (f64) -> f64
    %more = nf.map "add"(%sum, %term) : (f64, f64) -> f64
    %sine = nf.map "sin"(%x) : (f64) -> f64
    %again = nf.map "sin"(%x) : (f64) -> f64
    %next = nf.map "add"(%sine, %again) : (f64, f64) -> f64
    scf.yield %next, %more : f64, f64
  }
  nf.callback 0(%last) fresh 0 : (f64) -> ()
  return
}
