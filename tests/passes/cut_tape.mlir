// RUN: numfuse-opt --cut-tape %s | FileCheck %s --implicit-check-not=nf.push

// Two values come from one, so that one is saved. Two others matter only through their product.
// CHECK: scf.for {{.*}} iter_args(%[[X:.*]] = %arg1, %[[Y:.*]] = %arg1, %[[Z:.*]] = %arg1)
// CHECK-DAG: nf.push %[[X]]
// CHECK-DAG: %[[PRODUCT:.*]] = nf.map "multiply"(%[[Y]], %[[Z]])
// CHECK-DAG: nf.push %[[PRODUCT]]
// CHECK: reverse
// CHECK-DAG: %[[SINE:.*]] = nf.map "sin"(%[[SAVED:.*]]) :
// CHECK-DAG: %[[COSINE:.*]] = nf.map "cos"(%[[SAVED]])
// CHECK: nf.callback 0(%[[SINE]], %[[COSINE]],
func.func @fewest_bytes(%n: index, %first: f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sines = nf.stack
  %cosines = nf.stack
  %products = nf.stack
  nf.derivative 1 budget %c0 {
    scf.for %i = %c0 to %n step %c1 iter_args(%x = %first, %y = %first, %z = %first) -> (f64, f64, f64) {
      %sine = nf.map "sin"(%x) : (f64) -> f64
      nf.push %sine on %sines : f64
      %cosine = nf.map "cos"(%x) : (f64) -> f64
      nf.push %cosine on %cosines : f64
      %product = nf.map "multiply"(%y, %z) : (f64, f64) -> f64
      nf.push %product on %products : f64
      scf.yield %product, %sine, %cosine : f64, f64, f64
    }
    nf.end
  } reverse {
    scf.for %i = %c0 to %n step %c1 {
      %sine = nf.pop %sines extents() : f64
      %cosine = nf.pop %cosines extents() : f64
      %product = nf.pop %products extents() : f64
      nf.callback 0(%sine, %cosine, %product) fresh 0 : (f64, f64, f64) -> ()
    }
    nf.end
  }
  nf.pull 1
  return
}
