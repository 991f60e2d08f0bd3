// The IR of a function under `jit`, written while Python walks through it.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "array/recorder.h"
#include "mlir/IR/BuiltinOps.h"
#include "staging/integers.h"
#include "staging/interface.h"
#include "staging/statement_writer.h"

namespace nf::staging {

/// A value of the program: a scalar, a buffer or an object.
using ValueId = int32_t;
using ValueIds = std::vector<ValueId>;

class ProgramBuilder final : public Stager, StatementWriter {
 public:
  explicit ProgramBuilder(mlir::MLIRContext* context);
  ~ProgramBuilder() override;

  void moveTo(const std::string& file, int line);
  const Failure& here() const { return here_; }
  /// Ends the function. The module has one, without arguments or results.
  mlir::ModuleOp finish();
  /// Lets the passes give sizes in numbers. The program is then not for the cache.
  void noteExamples();
  const std::vector<Failure>& failures() const { return failures_; }
  std::vector<Guard> guards() const;
  /// Nothing unless it depends on the inputs alone.
  std::optional<Guard> inWords(Extent extent) const;
  std::optional<Guard> inWords(const ir::Polynomial& polynomial) const;
  int32_t wordCount() const { return words_; }

  // NumPy's rules call these.
  Extent apply(ExtentOp op, Extent a, Extent b) override;
  void require(Extent condition, ErrorKind kind, const char* message) override;
  Extent index(Extent index, Extent extent) override;
  void allocate(const BufferRef& buffer) override;
  void record(Statement statement) override;
  Scalar load(const Array& array) override;
  void store(const Array& array, const Scalar& value) override;
  Scalar storedAs(const Scalar& value, DType dtype) override;
  Scalar ufunc(Elementwise op, std::span<const Scalar> operands) override;
  Extent extentOf(const Scalar& integer) override;
  void noteFacts(const BufferRef& buffer) override;

  // Inputs. Each takes the next word.
  int32_t takeWords(int32_t count) { return std::exchange(words_, words_ + count); }
  /// An extent has `least`. Without an example no guard depends on it.
  Extent inputInteger(std::optional<int64_t> example, std::optional<int64_t> least);
  ValueId inputScalar(DType dtype);
  ValueId inputBuffer(int32_t memory);
  ValueId inputObject();

  // Scalars. Integers of Python's keep their polynomials, and fail where they outgrow 64 bits.
  ValueId idOf(const Scalar& scalar);
  ValueId idOf(Extent extent);
  Extent extentOf(ValueId id) const;
  Scalar cast(const Scalar& scalar, DType dtype, bool weak);
  Scalar complex(const Scalar& real, const Scalar& imaginary);
  Scalar complexPart(const Scalar& number, bool imaginary);
  Scalar pythonInteger(ExtentOp op, const Scalar& a, const Scalar& b);
  /// These three may add guards.
  bool isAtLeast(Extent a, Extent b, bool mayGuard = true);
  bool areEqual(Extent a, Extent b);
  std::optional<int64_t> specialize(Extent value, int64_t largestMagnitude);
  /// The counters of the loops that `value` is computed from.
  ValueIds countersIn(Extent value);
  /// Says that an integer from a callback or a loop is an extent.
  void assumeExtent(ValueId id);
  void failIf(const Scalar& condition, const std::string& exception, const std::string& message);

  /// The buffer with this id.
  const BufferRef& buffer(ValueId id);

  // Control flow. A block is written, left, perhaps entered again, and then given to an operation.
  using BlockId = int32_t;
  /// Starts a block inside the current one, with an argument like each of `carried`. With `count`,
  /// the first argument counts from 0 up to it.
  std::pair<BlockId, ValueIds> beginBlock(const ValueIds& carried, std::optional<Extent> count);
  void enter(BlockId block);
  void leave();
  enum class ValueKind : uint8_t { Scalar, Buffer, Object };
  struct ValueType {
    ValueKind kind;
    DType dtype = DType::Int64;
  };
  ValueId undefined(ValueType type);
  ValueIds makeIf(const Scalar& condition, BlockId then, const ValueIds& thenResults,
                  BlockId otherwise, const ValueIds& otherResults);
  /// Without `goOn` it runs once for each count. With it, it runs at least once, and then until
  /// that is false or the counts are used up.
  ValueIds makeLoop(BlockId body, const ValueIds& initial, const ValueIds& next,
                    const std::optional<Scalar>& goOn);

  ValueIds callback(int32_t site, const ValueIds& inputs, const std::vector<ValueType>& results,
                    int32_t fresh, CallEffect effect);
  /// Gives the first of the words that it takes for the inputs.
  int32_t defer(int32_t site, const ValueIds& inputs, int32_t pendingWord);
  std::optional<ValueId> callC(Extent address, const ValueIds& inputs, std::optional<DType> result);

  // Derivatives: dialect/derivative_ops.td describes them. The values of a derivative's block can
  // be used after it. A rule's inputs and outputs are buffers.

  void makeDerivative(BlockId body, int32_t number, bool isForward, Extent budget);
  void makeRule(BlockId body, int32_t number, ValueIds inputs, const ValueIds& outputs);
  void makeLater(BlockId body);
  void pull(int32_t number);
  ValueId shadow(ValueId buffer);
  void freeze(ValueId buffer);
  /// The derivatives with these numbers take it for a constant.
  Array detachedCopy(const Array& array, std::span<const int32_t> numbers);

  // Kernels for threads: dialect/thread_ops.td describes them. An element is an array without axes.

  /// Starts a block, whose arguments are those that every kernel has.
  std::pair<BlockId, ValueIds> beginKernel();
  /// Only at the kernel's start may the size be other than a constant.
  ValueId threadMemory(Extent bytes, bool isShared);
  Scalar atomic(const std::string& function, const Array& element, const Scalar& value,
                const std::optional<Scalar>& expected);
  void barrier();
  void fence();
  void warpBarrier(Extent members);
  Scalar shuffle(const Scalar& value, Extent lane, Extent members);
  Extent ballot(const Scalar& condition, Extent members);
  void makeLaunch(BlockId body, const ValueIds& sizes);

 private:
  struct Entry {
    mlir::Value value;  ///< Null for an int64, which is made from its polynomial where it is used.
    Polynomial polynomial;
    BufferRef buffer;
  };
  struct Scope {
    std::unique_ptr<mlir::Block> detached;
    mlir::Block* block;
    std::optional<Extent> count;
    mlir::LocationAttr start;
    std::unordered_map<ValueId, mlir::Value> integers;
    std::map<std::pair<ValueId, ValueId>, Extent> checkedIndexes;
  };

  mlir::Value numberOf(Extent number, Role) override { return indexOf(idOf(number)); }
  mlir::Value bytesValueOf(Extent bytes, DType) override { return indexOf(idOf(bytes)); }
  mlir::Value bufferOf(const Buffer& buffer) override { return entries_[buffer.staged].value; }
  mlir::Value scalarOf(const Operand& operand) override { return valueOf(operand.scalar); }

  static Elementwise elementwiseOf(ExtentOp op);
  ValueId add(mlir::Value value, AtomInfo info = {AtomInfo::Kind::Unknown});
  ValueIds addAll(mlir::ValueRange values);
  ValueId idOf(const Polynomial& polynomial);
  Polynomial polynomialOf(Extent extent) const;
  mlir::Value indexOf(ValueId integer);
  mlir::Value indexOfAtom(Atom atom);
  /// An int64 is an index here, and an element in `valueOf`.
  llvm::SmallVector<mlir::Value> operandsOf(const ValueIds& ids);
  mlir::Value valueOf(const Scalar& scalar);
  mlir::Value constant(const Scalar& scalar);
  mlir::Type typeOf(ValueType type);
  using StatementWriter::typeOf;
  ir::InputOp input(mlir::Type type, mlir::IntegerAttr memory = {});
  int32_t addFailure(const std::string& exception, const std::string& message);
  /// Of the buffers that a write to this one may change, or of all.
  void forgetFacts(std::optional<ValueId> written = std::nullopt);
  void replaceRedundantInputs();
  void giveResultsOfDerivatives();
  void outlineThreadKernels();
  void requireHost() const;
  /// The buffer and the address.
  std::pair<mlir::Value, mlir::Value> placeOf(const Array& element);
  void giveBlock(BlockId block, mlir::Region& region);
  void close(BlockId block, const ValueIds& results);

  mlir::OwningOpRef<mlir::ModuleOp> module_;
  Integers integers_;
  std::deque<Entry> entries_;  ///< Any arithmetic on extents adds some, while others are in use.
  std::unordered_map<Polynomial, ValueId, Polynomial::Hash> integerIds_;
  llvm::DenseMap<Atom, mlir::Value> atomValues_;
  std::deque<Scope> scopes_;
  std::vector<BlockId> open_;
  std::vector<BufferRef> withFacts_;
  std::vector<Failure> failures_;
  Failure here_;
  int32_t words_ = 0;
  /// The body of the kernel that is being written. Its arithmetic wraps, and its casts never fail.
  mlir::Block* kernel_ = nullptr;
};

}  // namespace nf::staging
