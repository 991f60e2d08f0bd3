include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def NfDialect : Dialect {
  let name = "nf";
  let cppNamespace = "::nf::ir";
  let summary = "NumPy programs: pure array values, and buffers with explicit reads and writes";
  let description = [{
    A temporary is a `tensor` value. What the user mutates is a `!nf.buffer`, read and written
    through views. Every extent, offset and stride is an `index` operand, constant or not.
    Elements are `i1`, signed and unsigned integers, floats and `complex`.
  }];
  let useDefaultTypePrinterParser = 1;
}

def BufferType : TypeDef<NfDialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "bytes in memory; `mayAlias` says whether two can overlap";
}

def ObjectType : TypeDef<NfDialect, "Object"> {
  let mnemonic = "object";
  let summary = "something of the embedding program's, which only callbacks look into";
}

def ViewType : TypeDef<NfDialect, "View"> {
  let mnemonic = "view";
  let summary = "the places of an array's elements in a buffer";
  let parameters = (ins "int64_t":$rank, "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $rank `,` $elementType `>`";
}

def StackType : TypeDef<NfDialect, "Stack"> { let mnemonic = "stack"; }
def CellType : TypeDef<NfDialect, "Cell"> { let mnemonic = "cell"; }

class NfOp<string mnemonic, list<Trait> traits = []> : Op<NfDialect, mnemonic, traits>;
defvar ViewOrValue = AnyTypeOf<[ViewType, AnyRankedTensor]>;
defvar Indexes = Variadic<Index>;

// Buffers and views

def AllocOp : NfOp<"alloc"> {
  let summary = "a new buffer without values, which the program owns";
  let arguments = (ins Index:$bytes, UnitAttr:$on_stack);
  let results = (outs Res<BufferType, "", [MemAlloc]>:$result);
  let assemblyFormat = "$bytes attr-dict";
}

def TakeOp : NfOp<"take"> {
  let summary = "ownership of a buffer argument, whose memory is free for reuse unless returned";
  let arguments = (ins BufferType:$buffer, Index:$bytes);
  let results = (outs Res<BufferType, "", [MemAlloc]>:$result);
  let assemblyFormat = "$buffer `,` $bytes attr-dict";
}

def CopyOp : NfOp<"copy"> {
  let summary = "a new buffer that starts with the first `kept` bytes of another";
  let arguments = (ins Arg<BufferType, "", [MemRead]>:$buffer, Index:$kept, Index:$bytes);
  let results = (outs Res<BufferType, "", [MemAlloc]>:$result);
  let assemblyFormat = "$kept `of` $buffer `into` $bytes attr-dict";
}

def SizeOp : NfOp<"size", [Pure]> {
  let summary = "the bytes of a buffer";
  let arguments = (ins BufferType:$buffer);
  let results = (outs Index:$result);
  let assemblyFormat = "$buffer attr-dict";
}

def SameOp : NfOp<"same", [Pure]> {
  let summary = "whether two buffers overlap, which they do wholly or not at all";
  let arguments = (ins BufferType:$first, BufferType:$second);
  let results = (outs I1:$result);
  let assemblyFormat = "$first `,` $second attr-dict";
}

def SwapOp : NfOp<"swap", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "exchanges the contents of two owned buffers of one size, without copying";
  let arguments = (ins BufferType:$first, BufferType:$second);
  let assemblyFormat = "$first `,` $second attr-dict";
}

def ViewOp : NfOp<"view", [Pure, SameVariadicOperandSize]> {
  let summary = "a strided grid of elements, with the offset and strides in bytes";
  let description = [{
    `whole` says that it is a C array that fills the buffer. Only a view whose indexes all name
    different memory may be written, and `repeats` says that they may not.
  }];
  let arguments = (ins BufferType:$buffer, Index:$offset, Indexes:$extents, Indexes:$strides,
                       UnitAttr:$whole, UnitAttr:$repeats);
  let results = (outs ViewType:$result);
  let assemblyFormat = [{
    (`whole` $whole^)? $buffer `[` $offset `]` `extents` `(` $extents `)` `strides` `(` $strides `)`
    attr-dict `:` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def ReindexOp : NfOp<"reindex", [Pure, AttrSizedOperandSegments]> {
  let summary = "slices, transposes and broadcasts a view or a value";
  let description = [{
    Index `d` into the source is `starts[d] + steps[d] * i[axes[d]]`, or just `starts[d]` where
    `axes[d]` is -1. It must be in range.
  }];
  let arguments = (ins ViewOrValue:$source, Indexes:$extents, Indexes:$starts, Indexes:$steps,
                       DenseI32ArrayAttr:$axes);
  let results = (outs ViewOrValue:$result);
  let assemblyFormat = [{
    $source `extents` `(` $extents `)` `starts` `(` $starts `)` `steps` `(` $steps `)` `axes` $axes
    attr-dict `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def ShearOp : NfOp<"shear", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "a view whose windows slide along `axis`; only parts that stay in range are used";
  let description = [{ Index `d` into the source is `i[d] + shifts[d] * i[axis]`. }];
  let arguments = (ins ViewType:$source, Indexes:$shifts, I32Attr:$axis);
  let results = (outs ViewType:$result);
  let assemblyFormat = [{
    $source `by` `(` $shifts `)` `axis` $axis attr-dict `:` qualified(type($result))
  }];
}

class ValueOfView<string value>
    : TypesMatchWith<"the value has the view's rank and element type", "view", value,
                     "::nf::ir::valueTypeOf($_self)">;

def ReadOp : NfOp<"read", [ValueOfView<"result">]> {
  let summary = "the values that a view holds at this point";
  let arguments = (ins Arg<ViewType, "", [MemRead]>:$view);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$view attr-dict `:` qualified(type($view))";
}

def WriteOp : NfOp<"write", [ValueOfView<"value">]> {
  let summary = "stores a value with the view's extents";
  let description = [{
    The `ordered` writes of a block are the body of a loop: they take turns at each index of their
    first axis, and see what was written at the earlier ones.
  }];
  let arguments = (ins AnyRankedTensor:$value, Arg<ViewType, "", [MemWrite]>:$view,
                       UnitAttr:$ordered);
  let assemblyFormat = [{
    (`ordered` $ordered^)? $value `to` $view attr-dict `:` qualified(type($view))
  }];
}

class ElementOfView<string scalar>
    : TypesMatchWith<"the scalar is an element", "view", scalar, "::nf::ir::elementTypeOf($_self)">;

def GetOp : NfOp<"get", [ElementOfView<"result">]> {
  let summary = "the one element of a view without axes";
  let arguments = (ins Arg<ViewType, "", [MemRead]>:$view);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$view attr-dict `:` qualified(type($view))";
}

def SetOp : NfOp<"set", [ElementOfView<"value">]> {
  let summary = "stores a scalar in a view without axes";
  let arguments = (ins AnyType:$value, Arg<ViewType, "", [MemWrite]>:$view);
  let assemblyFormat = "$value `to` $view attr-dict `:` qualified(type($view))";
}

def GatherOp : NfOp<"gather", [ValueOfView<"result">]> {
  let summary = "for each element of a view, the one that lies `offsets` bytes from it";
  let arguments = (ins Arg<ViewType, "", [MemRead]>:$view, TensorOf<[SI64]>:$offsets);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $view `at` $offsets attr-dict `:` qualified(type($view)) `,` type($offsets)
  }];
}

def ScatterOp : NfOp<"scatter"> {
  let summary = "replaces each element that `nf.gather` would read with `function` of it and a value";
  let description = [{
    "astype" stores the value itself. Unless the elements are `distinct`, they are updated in C
    order. The view is broadcast along the axes that only the offsets follow.
  }];
  let arguments = (ins StrAttr:$function, AnyRankedTensor:$value, TensorOf<[SI64]>:$offsets,
                       Arg<ViewType, "", [MemRead, MemWrite]>:$view, UnitAttr:$distinct);
  let assemblyFormat = [{
    (`distinct` $distinct^)? $function $value `at` $offsets `to` $view attr-dict `:` type($value) `,`
    type($offsets) `,` qualified(type($view))
  }];
}

def SearchOp : NfOp<"search"> {
  let summary = "where each key belongs in a sorted view of one axis, to the left of its equals or `right`";
  let arguments = (ins Arg<ViewType, "", [MemRead]>:$view, AnyRankedTensor:$keys, UnitAttr:$right);
  let results = (outs TensorOf<[SI64]>:$result);
  let assemblyFormat = [{
    (`right` $right^)? $view `for` $keys attr-dict `:` qualified(type($view)) `,` type($keys) `->`
    type($result)
  }];
}

def RoutineOp : NfOp<"routine", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "a routine of runtime/routine.h; it writes the last view, which overlaps no other";
  let arguments = (ins StrAttr:$function, I32Attr:$number, I32Attr:$batchRank,
                       Variadic<ViewType>:$views);
  let assemblyFormat = [{
    $function `number` $number `batch` $batchRank `(` $views `)` attr-dict `:` qualified(type($views))
  }];
}

// Values

def MapOp : NfOp<"map", [Pure]> {
  let summary = "a row of support/elementwise.def, on scalars or on values of equal extents";
  let arguments = (ins StrAttr:$function, Variadic<AnyType>:$inputs);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$function `(` $inputs `)` attr-dict `:` functional-type($inputs, $result)";
  let extraClassDeclaration = "::nf::Elementwise getOp();";
  let hasVerifier = 1;
}

def SplatOp : NfOp<"splat", [Pure, TypesMatchWith<"the scalar is an element", "result", "scalar",
                                                  "::nf::ir::elementTypeOf($_self)">]> {
  let summary = "one scalar everywhere";
  let arguments = (ins AnyType:$scalar, Indexes:$extents);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$scalar `extents` `(` $extents `)` attr-dict `:` type($result)";
}

def UndefinedOp : NfOp<"undefined", [Pure]> {
  let summary = "the contents of memory that was never written; also a scalar, buffer or object that is never used";
  let arguments = (ins Indexes:$extents);
  let results = (outs AnyType:$result);
  let assemblyFormat = "`extents` `(` $extents `)` attr-dict `:` type($result)";
}

def IotaOp : NfOp<"iota", [Pure]> {
  let summary = "0, 1, 2, ...";
  let arguments = (ins Index:$extent);
  let results = (outs 1DTensorOf<[SI64]>:$result);
  let assemblyFormat = "$extent attr-dict `:` type($result)";
}

def RollOp : NfOp<"roll", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "the source from index `first` along `axis`, which must be in range, wrapping round";
  let arguments = (ins AnyRankedTensor:$source, Index:$first, I32Attr:$axis);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$source `from` $first `axis` $axis attr-dict `:` type($result)";
}

def InsertOp : NfOp<"insert", [Pure, AllTypesMatch<["piece", "base", "result"]>]> {
  let summary = "`base` with the box at `starts` replaced by `piece`";
  let arguments = (ins AnyRankedTensor:$piece, AnyRankedTensor:$base, Indexes:$starts);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$piece `into` $base `[` $starts `]` attr-dict `:` type($result)";
}

def ReduceOp : NfOp<"reduce", [Pure]> {
  let summary = "reduces the last `loops` axes of a value, or with `leading` the first ones";
  let description = [{ A "fold" or a "scan" has a `step`. A scan's result has all the axes. }];
  let arguments = (ins StrAttr:$function, AnyRankedTensor:$source, I32Attr:$loops,
                       UnitAttr:$leading, OptionalAttr<StrAttr>:$step);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $function (`by` $step^)? $source `over` (`leading` $leading^)? $loops attr-dict `:`
    type($source) `->` type($result)
  }];
  let extraClassDeclaration = "::nf::Reduction getKind();";
  let hasVerifier = 1;
}

// Host programs with control flow. Their numbered words, sites and failures are described in
// runtime/host_abi.h.

def InputOp : NfOp<"input", [Pure]> {
  let summary = "a word of the program's input; buffers of different `memory` do not overlap";
  let arguments = (ins I32Attr:$word, OptionalAttr<I32Attr>:$memory);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$word (`memory` $memory^)? attr-dict `:` type($result)";
}

def ConstantOp : NfOp<"constant", [Pure]> {
  let summary = "a scalar, by the two words that hold it in memory";
  let arguments = (ins DenseI64ArrayAttr:$words);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$words attr-dict `:` type($result)";
}

def ComplexOp : NfOp<"complex", [Pure, SameTypeOperands]> {
  let summary = "a complex scalar from its parts";
  let arguments = (ins AnyFloat:$real, AnyFloat:$imaginary);
  let results = (outs AnyComplex:$result);
  let assemblyFormat = "$real `,` $imaginary attr-dict `:` type($real) `->` type($result)";
}

def PartOp : NfOp<"part", [Pure]> {
  let summary = "the real or the imaginary part of a complex scalar";
  let arguments = (ins AnyComplex:$number, UnitAttr:$imaginary);
  let results = (outs AnyFloat:$result);
  let assemblyFormat = "$number attr-dict `:` type($number) `->` type($result)";
}

def OverflowsOp : NfOp<"overflows", [Pure]> {
  let summary = "whether an add, subtract or multiply of two indexes does not fit in one";
  let arguments = (ins StrAttr:$function, Index:$a, Index:$b);
  let results = (outs I1:$result);
  let assemblyFormat = "$function `(` $a `,` $b `)` attr-dict";
}

def FailIfOp : NfOp<"fail_if"> {
  let summary = "ends the program with a failure, and up to two values for its message";
  let arguments = (ins I1:$condition, I32Attr:$failure, Indexes:$values);
  let assemblyFormat = "$condition `with` $failure `(` $values `)` attr-dict";
}

def CheckIndexOp : NfOp<"check_index"> {
  let summary = "an index counted from the end if it is negative; it fails if out of range";
  let arguments = (ins Index:$index, Index:$extent, I32Attr:$failure);
  let results = (outs Index:$result);
  let assemblyFormat = "$index `in` $extent `with` $failure attr-dict";
}

def CallbackOp : NfOp<"callback"> {
  let summary = "calls the embedding program, which may fail or write to any buffer it has seen";
  let description = [{
    The first `fresh` results are new: nothing else overlaps them. `effect` is a `CallEffect`.
  }];
  let arguments = (ins I32Attr:$site, Variadic<AnyType>:$inputs, I32Attr:$fresh,
                       DefaultValuedAttr<I32Attr, "0">:$effect);
  let extraClassDeclaration = [{
    ::nf::CallEffect getKind() { return static_cast<::nf::CallEffect>(getEffect()); }
  }];
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = [{
    $site `(` $inputs `)` `fresh` $fresh attr-dict `:` functional-type($inputs, $results)
  }];
}

def DeferOp : NfOp<"defer"> {
  let summary = "leaves a callback for the next time the embedding program has control";
  let description = [{
    It puts the inputs in the words from `first` on, and names its site in the word `pending`,
    which replaces any other callback that waits there.
  }];
  let arguments = (ins I32Attr:$site, Variadic<AnyType>:$inputs, I32Attr:$pending, I32Attr:$first);
  let assemblyFormat = [{
    $site `(` $inputs `)` `pending` $pending `first` $first attr-dict `:` `(` type($inputs) `)`
  }];
}

def CallCOp : NfOp<"call_c"> {
  let summary = "calls a C function; a buffer and the offset that follows it make one pointer";
  let arguments = (ins Index:$address, Variadic<AnyType>:$inputs);
  let results = (outs Optional<AnyType>:$result);
  let assemblyFormat = "$address `(` $inputs `)` attr-dict `:` functional-type($inputs, results)";
}

def ShareOp : NfOp<"share", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "runs its body for ranges that make up `count` independent iterations, on any threads";
  let description = [{
    The body's arguments are the first iteration of a range and its length. Of several failures,
    that of the earliest range counts, although later ones may have run.
  }];
  let arguments = (ins Index:$count);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$count attr-dict-with-keyword $bodyRegion";
}

def LaterOp : NfOp<"later", [SingleBlock]> {
  let summary = "code that the embedding program may run after this one has ended, many times";
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "attr-dict-with-keyword $bodyRegion";
}

def EndOp : NfOp<"end", [Pure, Terminator]> {
  let summary = "ends a region of this dialect";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{}]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def ListOp : NfOp<"list"> {
  let summary = "a new list of buffers, objects and lists, which is passed on as a buffer is";
  let results = (outs Res<BufferType, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict";
}

def PutOp : NfOp<"put"> {
  let summary = "sets an item of a list, which grows as needed";
  let description = [{
    An `nf.item` gives only what was put with the same `channel`. Each `layer` of a list has items
    of its own: the tangents of another's.
  }];
  let arguments = (ins BufferType:$list, Index:$index, AnyType:$value,
                       OptionalAttr<I64Attr>:$channel,
                       DefaultValuedAttr<I32Attr, "0">:$layer);
  let assemblyFormat = "$value `in` $list `[` $index `]` attr-dict `:` type($value)";
}

def ItemOp : NfOp<"item"> {
  let summary = "an item of a list";
  let arguments = (ins BufferType:$list, Index:$index, OptionalAttr<I64Attr>:$channel,
                       DefaultValuedAttr<I32Attr, "0">:$layer);
  let results = (outs Res<AnyType, "", [MemAlloc]>:$result);
  let assemblyFormat = "$list `[` $index `]` attr-dict `:` type($result)";
}

def ScheduleOp : NfOp<"schedule"> {
  let summary = "asks the schedule that a list holds: the words of `Request` give those of `Answer`";
  let description = [{ runtime/schedule.h has both. }];
  let arguments = (ins BufferType:$list, Indexes:$request, I32Attr:$failure);
  let results = (outs Indexes:$answer);
  let assemblyFormat = "$list `(` $request `)` `with` $failure attr-dict `:` type($answer)";
}

include "derivative_ops.td"
include "thread_ops.td"

// Kernels

def KernelOp : NfOp<"kernel", [IsolatedFromAbove, Symbol, SingleBlock, NoTerminator]> {
  let summary = "what happens at one point of a nest of `rank` loops";
  let description = [{
    The body's arguments are the loops' indexes, then the constants, then the buffers. Points are
    independent, and all of a point's loads come before its stores. The last `loops` loops are
    reduced, or with `leading` the first ones. If it is `ordered`, the points along those follow one
    another. `across` says that memory is best read with each vector of kept points going through
    all the reduced ones. The name is a hash of the contents.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, I32Attr:$rank, I32Attr:$loops, UnitAttr:$leading,
                       UnitAttr:$ordered, UnitAttr:$across);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $sym_name `rank` $rank `over` (`leading` $leading^)? $loops (`ordered` $ordered^)?
    (`across` $across^)? attr-dict-with-keyword $bodyRegion
  }];
  let extraClassDeclaration = "::nf::Nest getNest();";
}

def PositionOp : NfOp<"position", [Pure]> {
  let summary = "an index as an int64 element";
  let arguments = (ins Index:$index);
  let results = (outs SI64:$result);
  let assemblyFormat = "$index attr-dict";
}

def LoadOp : NfOp<"load"> {
  let summary = "the element at an address in bytes";
  let arguments = (ins Arg<BufferType, "", [MemRead]>:$buffer, Index:$address);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$buffer `[` $address `]` attr-dict `:` type($result)";
}

def StoreOp : NfOp<"store"> {
  let summary = "sets the element at an address in bytes";
  let arguments = (ins AnyType:$value, Arg<BufferType, "", [MemWrite]>:$buffer, Index:$address);
  let assemblyFormat = "$value `to` $buffer `[` $address `]` attr-dict `:` type($value)";
}

def PassOnOp : NfOp<"pass_on", [HasParent<"KernelOp">, AllTypesMatch<["value", "load"]>]> {
  let summary = "says what a load gives at the next point of an ordered kernel";
  let arguments = (ins AnyType:$value, AnyType:$load);
  let assemblyFormat = "$value `to` $load attr-dict `:` type($value)";
}

def LoadAtOp : NfOp<"load_at"> {
  let summary = "`nf.load`, further on by a number of bytes that comes from data";
  let arguments = (ins Arg<BufferType, "", [MemRead]>:$buffer, Index:$address, SI64:$offset);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$buffer `[` $address `+` $offset `]` attr-dict `:` type($result)";
}

def UpdateAtOp : NfOp<"update_at"> {
  let summary = "one point of an `nf.scatter`";
  let arguments = (ins StrAttr:$function, AnyType:$value,
                       Arg<BufferType, "", [MemRead, MemWrite]>:$buffer, Index:$address,
                       SI64:$offset, TypeAttr:$elementType);
  let assemblyFormat = [{
    $function $value `to` $buffer `[` $address `+` $offset `]` attr-dict `:` type($value) `into`
    $elementType
  }];
}

def BisectOp : NfOp<"bisect"> {
  let summary = "one point of an `nf.search`";
  let arguments = (ins Arg<BufferType, "", [MemRead]>:$buffer, Index:$address, Index:$stride,
                       Index:$count, AnyType:$key, UnitAttr:$right);
  let results = (outs SI64:$result);
  let assemblyFormat = [{
    (`right` $right^)? $buffer `[` $address `,` $stride `,` $count `]` `for` $key attr-dict `:`
    type($key)
  }];
}

def AccumulateOp : NfOp<"accumulate", [HasParent<"KernelOp">]> {
  let summary = "adds a term to a reduction; the buffer is a C array over the kept loops";
  let description = [{ A scan instead stores its result so far at `address`. }];
  let arguments = (ins StrAttr:$function, AnyType:$value, Arg<BufferType, "", [MemWrite]>:$buffer,
                       Optional<Index>:$address, OptionalAttr<StrAttr>:$step);
  let assemblyFormat = [{
    $function (`by` $step^)? $value `to` $buffer (`[` $address^ `]`)? attr-dict `:` type($value)
  }];
  let extraClassDeclaration = "::nf::Reduction getKind();";
}

def DispatchOp : NfOp<"dispatch", [AttrSizedOperandSegments, MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "runs a kernel at every point of `extents`";
  let description = [{
    Buffers with the same non-negative entry in `footprints` are touched at one address for each
    point, the same for all of them. `reach` holds the `Reach` records of runtime/abi.h, if any.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Indexes:$extents, Variadic<AnyType>:$constants,
                       Indexes:$reach, Variadic<BufferType>:$buffers, DenseI32ArrayAttr:$footprints);
  let assemblyFormat = [{
    $kernel `extents` `(` $extents `)` (`constants` `(` $constants^ `:` type($constants) `)`)?
    `buffers` `(` $buffers `)` `footprints` $footprints (`reach` `(` $reach^ `)`)? attr-dict
  }];
}

def CallRoutineOp : NfOp<"call_routine", [AttrSizedOperandSegments,
                                          MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "`nf.routine` with the flat arguments that runtime/routine.h describes";
  let arguments = (ins Indexes:$constants, Variadic<BufferType>:$buffers);
  let assemblyFormat = "`constants` `(` $constants `)` `buffers` `(` $buffers `)` attr-dict";
}
