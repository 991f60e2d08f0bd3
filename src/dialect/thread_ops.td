// Kernels that the user has written for the threads of a GPU.

def ThreadKernelOp : NfOp<"thread_kernel", [IsolatedFromAbove, Symbol, SingleBlock]> {
  let summary = "what one thread of a launch does";
  let description = [{
    The body's arguments are the three axes of each `ThreadArgument`, and then those of the launch.
    It works on scalars, by `nf.load` and `nf.store`. An `nf.alloc` is the thread's own. Those and
    each `nf.shared` stand in the outermost block, with sizes that are the same for all threads.
    The name is a hash of the contents.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $bodyRegion";
}

def LaunchOp : NfOp<"launch", [AttrSizedOperandSegments]> {
  let summary = "runs an `nf.thread_kernel`; `sizes` has the words of an `abi::LaunchSizes`";
  let arguments = (ins FlatSymbolRefAttr:$kernel, Indexes:$sizes, Variadic<AnyType>:$inputs);
  let assemblyFormat = [{
    $kernel `[` $sizes `]` `(` $inputs `)` attr-dict `:` `(` type($inputs) `)`
  }];
}

def SharedOp : NfOp<"shared"> {
  let summary = "memory without values, of which each block has its own";
  let arguments = (ins Index:$bytes);
  let results = (outs Res<BufferType, "", [MemAlloc]>:$result);
  let assemblyFormat = "$bytes attr-dict";
}

def BarrierOp : NfOp<"barrier"> {
  let summary = "waits for all the threads of the block; `failure` is for when some do not come";
  let arguments = (ins I32Attr:$failure);
  let assemblyFormat = "`with` $failure attr-dict";
}

def UniformOp : NfOp<"uniform", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "the same value, which all the block's threads have; all of them come here";
  let arguments = (ins AnyType:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value attr-dict `:` type($result)";
}

def FenceOp : NfOp<"fence"> {
  let summary = "other threads see the stores before it earlier than those after it";
  let assemblyFormat = "attr-dict";
}

def AtomicOp : NfOp<"atomic", [AllTypesMatch<["value", "result"]>]> {
  let summary = "replaces an element with `function` of it and a value, and gives what it was";
  let description = [{
    Besides the elementwise operations there are "increment" and "decrement", which wrap at the
    value. "astype" stores the value itself, and with `expected` only if the element has those bits.
  }];
  let arguments = (ins StrAttr:$function, AnyType:$value, BufferType:$buffer, Index:$address,
                       Optional<AnyType>:$expected);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $function $value `to` $buffer `[` $address `]` (`if` $expected^ `:` type($expected))? attr-dict
    `->` type($result)
  }];
}

// The threads of a warp that `members` has a bit for take part in these three.

def ShuffleOp : NfOp<"shuffle", [AllTypesMatch<["value", "result"]>]> {
  let summary = "the value that a lane of the warp gives";
  let arguments = (ins AnyType:$value, Index:$lane, Index:$members);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value `from` $lane `among` $members attr-dict `:` type($result)";
}

def BallotOp : NfOp<"ballot"> {
  let summary = "a bit for each lane of the warp whose condition holds";
  let arguments = (ins I1:$condition, Index:$members);
  let results = (outs Index:$result);
  let assemblyFormat = "$condition `among` $members attr-dict";
}

def WarpBarrierOp : NfOp<"warp_barrier"> {
  let summary = "waits for threads of the warp";
  let arguments = (ins Index:$members);
  let assemblyFormat = "$members attr-dict";
}

def ThreadsOp : NfOp<"threads", [SingleBlock]> {
  let summary = "in a kernel without barriers, runs its body for each thread of the block";
  let description = [{ The rest of such a kernel runs once for the block. }];
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "attr-dict-with-keyword $bodyRegion";
}
