// The scalars and checks of a `ProgramBuilder`.

#include <cmath>

#include "array/elementwise.h"
#include "array/promotion.h"
#include "dialect/builders.h"
#include "staging/program_builder.h"

namespace nf::staging {

using namespace mlir;
using namespace ir;
using enum Integers::Guards;

namespace {

/// A polynomial within these limits says something useful about an index.
constexpr int64_t kLargestCoefficient = int64_t{1} << 31;
constexpr size_t kMostTerms = 8;
constexpr size_t kHighestDegree = 3;
constexpr int64_t kSafeMagnitude = int64_t{1} << 56;

bool isManageable(const Polynomial& value) {
  return value.terms().size() <= kMostTerms && llvm::all_of(value.terms(), [](const auto& term) {
           return std::abs(term.coefficient) < kLargestCoefficient &&
                  term.atoms.size() <= kHighestDegree;
         });
}

const char* exceptionOf(ErrorKind kind) {
  if (kind == ErrorKind::Index) return "IndexError";
  if (kind == ErrorKind::ZeroDivision) return "ZeroDivisionError";
  return kind == ErrorKind::Overflow ? "OverflowError" : "ValueError";
}

}  // namespace

int32_t ProgramBuilder::addFailure(const std::string& exception, const std::string& message) {
  const char* who = kernel_ != nullptr ? " in block ({2}, {3}, {4}), thread ({5}, {6}, {7})" : "";
  failures_.push_back({exception, message + who, here_.file, here_.line});
  return static_cast<int32_t>(failures_.size() - 1);
}

void ProgramBuilder::failIf(const Scalar& condition, const std::string& exception,
                            const std::string& message) {
  FailIfOp::create(builder_, location_, valueOf(condition), addFailure(exception, message),
                   ValueRange());
}

Extent ProgramBuilder::apply(ExtentOp op, Extent a, Extent b) {
  return extentOf(idOf(integers_.apply(op, polynomialOf(a), polynomialOf(b), Allowed)));
}

void ProgramBuilder::require(Extent condition, ErrorKind kind, const char* message) {
  const std::array operands = {Scalar::count(condition)};
  failIf(ufunc(Elementwise::LogicalNot, operands), exceptionOf(kind), message);
}

Extent ProgramBuilder::index(Extent index, Extent extent) {
  if (isAtLeast(index, 0)) {
    if (isAtLeast(extent - 1, index)) return index;
  } else if (isAtLeast(-1, index) && isAtLeast(extent + index, 0)) {
    return extent + index;
  }
  const std::pair key(idOf(index), idOf(extent));
  for (const BlockId block : open_) {
    const auto known = scopes_[block].checkedIndexes.find(key);
    if (known != scopes_[block].checkedIndexes.end()) return known->second;
  }
  const Value position = indexOf(key.first);
  const int32_t failure =
      addFailure("IndexError", "index {0} is out of bounds for an axis of size {1}");
  const Value checked = CheckIndexOp::create(builder_, location_, builder_.getIndexType(), position,
                                             indexOf(key.second), failure);
  return scopes_[open_.back()].checkedIndexes[key] = extentOf(add(checked));
}

bool ProgramBuilder::isAtLeast(Extent a, Extent b, bool mayGuard) {
  return integers_.isNonNegative(polynomialOf(a) - polynomialOf(b), mayGuard ? Allowed : Forbidden);
}

bool ProgramBuilder::areEqual(Extent a, Extent b) {
  return integers_.areEqual(polynomialOf(a), polynomialOf(b), Allowed);
}

std::optional<int64_t> ProgramBuilder::specialize(Extent value, int64_t largestMagnitude) {
  const std::optional<int64_t> example = integers_.exampleOf(polynomialOf(value));
  return example && *example <= largestMagnitude && *example >= -largestMagnitude &&
                 areEqual(value, *example)
             ? example
             : std::nullopt;
}

ValueIds ProgramBuilder::countersIn(Extent value) {
  ValueIds ids;
  for (const Atom atom : integers_.countersIn(polynomialOf(value)))
    ids.push_back(idOf(Polynomial::of(atom)));
  return ids;
}

Value ProgramBuilder::constant(const Scalar& scalar) {
  return ConstantOp::create(builder_, location_, typeOf(scalar.dtype), ArrayRef(scalar.words));
}

ValueId ProgramBuilder::idOf(const Scalar& scalar) {
  if (scalar.isStaged()) return scalar.staged;
  const auto integer = scalar.as<int64_t>();
  if (scalar.dtype == DType::Int64 && integer > -kSafeMagnitude && integer < kSafeMagnitude) {
    return idOf(Polynomial(integer));
  }
  return add(constant(scalar));
}

Value ProgramBuilder::valueOf(const Scalar& scalar) {
  return scalar.isStaged() ? converted(operandsOf({scalar.staged}).front(), scalar.dtype)
                           : constant(scalar);
}

Extent ProgramBuilder::extentOf(const Scalar& integer) {
  if (integer.dtype == DType::UInt64) {  // It must not turn negative.
    const std::array operands = {integer, Scalar::python(std::numeric_limits<int64_t>::max())};
    return extentOf(idOf(cast(ufunc(Elementwise::Minimum, operands), DType::Int64, false)));
  }
  return extentOf(idOf(cast(integer, DType::Int64, false)));
}

Scalar ProgramBuilder::cast(const Scalar& scalar, DType dtype, bool weak) {
  const ValueId id = scalar.dtype == dtype ? idOf(scalar) : add(converted(valueOf(scalar), dtype));
  return {.dtype = dtype, .weak = weak, .staged = id};
}

Scalar ProgramBuilder::ufunc(Elementwise op, std::span<const Scalar> operands) {
  const SmallVector<Input, 3> inputs(operands.begin(), operands.end());
  const Signature signature = signatureFor(op, inputs);
  if (!hasCode(op, signature.computed)) return load(elementwise(op, inputs));
  // Sums of NumPy's int64 are often indexes, so the passes should see how they are made.
  for (const ExtentOp arithmetic : {ExtentOp::Add, ExtentOp::Subtract}) {
    if (op != elementwiseOf(arithmetic) || signature.computed != DType::Int64) continue;
    const Polynomial a = polynomialOf(extentOf(operands[0]));
    const Polynomial sum = integers_.derived(arithmetic, a, polynomialOf(extentOf(operands[1])));
    return {.dtype = DType::Int64, .staged = idOf(sum)};
  }
  SmallVector<Value, 3> values;
  for (const Scalar& operand : operands) {
    const DType dtype =
        op == Elementwise::Where && values.empty() ? DType::Bool : signature.computed;
    values.push_back(converted(valueOf(adapt(operand, dtype)), dtype));
  }
  return {.dtype = signature.result, .staged = add(map(op, values, signature.result))};
}

Scalar ProgramBuilder::complex(const Scalar& real, const Scalar& imaginary) {
  const Value first = valueOf(real);
  const Value both =
      ComplexOp::create(builder_, location_, typeOf(DType::Complex128), first, valueOf(imaginary));
  return {.dtype = DType::Complex128, .weak = true, .staged = add(both)};
}

Scalar ProgramBuilder::complexPart(const Scalar& number, bool imaginary) {
  const DType dtype = realOf(number.dtype);
  return {.dtype = dtype,
          .weak = number.weak,
          .staged =
              add(PartOp::create(builder_, location_, typeOf(dtype), valueOf(number), imaginary))};
}

Scalar ProgramBuilder::pythonInteger(ExtentOp op, const Scalar& a, const Scalar& b) {
  const ValueId left = idOf(a);
  const ValueId right = idOf(b);
  const Polynomial x = entries_[left].polynomial;
  const Polynomial y = entries_[right].polynomial;
  std::optional<Polynomial> result;
  if (isManageable(x) && isManageable(y)) result = integers_.apply(op, x, y, Forbidden);
  const Elementwise function = elementwiseOf(op);
  const bool canOverflow =
      op == ExtentOp::Add || op == ExtentOp::Subtract || op == ExtentOp::Multiply;
  if (canOverflow && !(result && integers_.isNonNegative(kSafeMagnitude - *result, Allowed) &&
                       integers_.isNonNegative(*result + kSafeMagnitude, Allowed))) {
    if (kernel_ != nullptr) return cast(ufunc(function, std::array{a, b}), DType::Int64, true);
    const Value first = indexOf(left);
    const Value overflows =
        OverflowsOp::create(builder_, location_, builder_.getI1Type(),
                            StringRef(infoOf(function).name), first, indexOf(right));
    failIf({.dtype = DType::Bool, .staged = add(overflows)}, "OverflowError",
           "a Python int in compiled code does not fit in 64 bits");
  }
  if (!result || !isManageable(*result))
    return cast(ufunc(function, std::array{a, b}), DType::Int64, true);
  return Scalar::count(extentOf(idOf(*result)), true);
}

/// NumPy checks the range of everything that goes into a signed integer, and of Python's numbers
/// that go into an unsigned one.
Scalar ProgramBuilder::storedAs(const Scalar& value, DType dtype) {
  requireKeepsImaginary(value.dtype, dtype);
  const bool isChecked =
      kernel_ == nullptr && (isSigned(dtype) || (isInteger(dtype) && value.weak));
  if (!isChecked || promote(value.dtype, dtype) == dtype) return cast(value, dtype, false);
  const auto test = [&](Elementwise op, const Scalar& a, const Scalar& b) {
    return ufunc(op, std::array{a, b});
  };
  const char* message = "a number is out of bounds for the array's type";
  if (isFloat(value.dtype)) {
    const Scalar whole = ufunc(Elementwise::Trunc, std::array{cast(value, DType::Float64, false)});
    const double end = std::ldexp(1.0, (8 * bytesOf(dtype)) - (isSigned(dtype) ? 1 : 0));
    failIf(test(Elementwise::NotEqual, whole, whole), "ValueError",
           "cannot convert float NaN to integer");
    failIf(test(Elementwise::Less, whole, Scalar::python(isSigned(dtype) ? -end : 0.0)),
           "OverflowError", message);
    failIf(test(Elementwise::GreaterEqual, whole, Scalar::python(end)), "OverflowError", message);
  } else if (value.dtype == DType::UInt64 && dtype == DType::Int64) {
    failIf(test(Elementwise::Less, cast(value, dtype, false), Scalar::python(int64_t{0})),
           "OverflowError", message);
  } else {
    adapt(Scalar::count(extentOf(value), true), dtype);
  }
  return cast(value, dtype, false);
}

}  // namespace nf::staging
