// Runs a kernel's body over a range of points, a vector at a time.
#pragma once

#include "codegen/vector_body.h"

namespace nf::codegen {

struct Cursor {
  Num position;  ///< In the flat range.
  Nums indexes;  ///< The same place, in each loop.
};

/// Whether the segments of a walk over `walked` may end elsewhere at each point of `others`.
bool segmentsDependOn(ir::KernelOp kernel, Loops walked, Loops others);

/// A range is cut into segments at the end of each row and wherever a comparison of indexes
/// changes its answer. Within one, every address is linear and every branch goes one way, so the
/// borders of `roll` and `concatenate` cost the inner loop no index arithmetic.
class VectorWalk {
 public:
  /// `compact` makes less code, and slower: it masks every vector rather than the partial ones.
  VectorWalk(VectorBody& body, bool compact)
      : body_(body), lanes_(body.lanes()), compact_(compact) {}

  Cursor cursorAt(Loops loops, const Num& position) const;
  /// Sets the indexes of loops that the next walks stay within.
  void stayAt(Loops loops, const Num& position);

  using Visit = llvm::function_ref<Nums(const Nums& carried, const Points& points)>;
  /// Moves `cursor` on to `end`. If `origin` is given, the point at that position, and every
  /// vector's length from it, is in lane 0, wherever the segments end. `cursor` must be at one.
  Nums walk(Loops loops, Cursor& cursor, const Num& end, const Num& origin, const Nums& carried,
            Visit visit);

  // These are for a visit, if the body was told that it goes along.

  /// Runs the body at another point of other loops, on which the segments must not depend.
  Nums runAt(Loops loops, const Cursor& point, const Points& points);
  using Add = llvm::function_ref<Nums(const Nums& carried, const Nums& terms, const Num& position)>;
  /// Runs the body for these points at every `step`th position of other loops, on which the
  /// segments must not depend. With a step there is only one such loop. Up to `unrolled`
  /// positions each get a copy of the body; with more than 1, there must be a position.
  Nums runAlong(Loops loops, const Cursor& start, const Num& end, int64_t step, int unrolled,
                const Points& points, const Nums& carried, Add add);

 private:
  Nums advanced(Loops loops, Nums indexes, const Num& length) const;
  Nums runSegment(const Num& position, const Num& length, const Num& lead, const Nums& carried,
                  Visit visit);
  Nums runWholeVectors(const Num& position, const Num& first, const Num& last, const Nums& carried,
                       Visit visit);

  VectorBody& body_;
  int lanes_;
  bool compact_;
};

}  // namespace nf::codegen
