// What staging says about a derivative, and what src/autodiff needs while it works on one.
// None of these is left when the array passes begin.

def DerivativeOp : NfOp<"derivative"> {
  let summary = "code that is differentiated, with respect to what its rules say";
  let description = [{
    Buffers from outside keep their contents. With `forward` the tangents are computed along with
    the values. Otherwise `reverse`, which starts empty, gets the code that runs at each `nf.pull`.
    Its loops keep at most `budget` bytes, or with 0 a share of the memory that is available.
    `failure` is for a budget that is too small.
  }];
  let arguments = (ins I32Attr:$number, UnitAttr:$forward, Index:$budget,
                       DefaultValuedAttr<I32Attr, "0">:$failure);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$primal, MaxSizedRegion<1>:$reverse);
  let assemblyFormat = [{
    $number (`forward` $forward^)? `budget` $budget (`->` type($results)^)? attr-dict-with-keyword
    $primal (`reverse` $reverse^)?
  }];
}

def PullOp : NfOp<"pull"> {
  let summary = "runs the reverse pass of a derivative, any number of times";
  let arguments = (ins I32Attr:$number);
  let assemblyFormat = "$number attr-dict";
}

def RuleOp : NfOp<"rule"> {
  let summary = "code that only the derivative runs, to relate the shadows of some buffers";
  let description = [{
    The outputs depend on the inputs. Without inputs they are the independent variables, and
    without outputs the inputs are the results. Those two kinds of rule exchange values with the
    program when they run; any other sees buffers as they were where it stands.
  }];
  let arguments = (ins I32Attr:$number, Variadic<BufferType>:$buffers, I32Attr:$inputCount);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $number `(` $buffers `)` `inputs` $inputCount attr-dict-with-keyword $bodyRegion
  }];
  let extraClassDeclaration = [{
    ::mlir::OperandRange getInputs() { return getBuffers().take_front(getInputCount()); }
    ::mlir::OperandRange getOutputs() { return getBuffers().drop_front(getInputCount()); }
    bool isAtAnEnd() { return getInputs().empty() || getOutputs().empty(); }
  }];
}

def ShadowOp : NfOp<"shadow", [Pure]> {
  let summary = "in a rule, the buffer with the tangent or cotangent of each element of another";
  let arguments = (ins BufferType:$buffer);
  let results = (outs BufferType:$result);
  let assemblyFormat = "$buffer attr-dict";
}

def DetachOp : NfOp<"detach", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "the same value, which one derivative takes for a constant";
  let arguments = (ins AnyType:$source, I32Attr:$number);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$source `from` $number attr-dict `:` type($result)";
}

def FreezeOp : NfOp<"freeze"> {
  let summary = "a list has a copy of part of the buffer, so the derivative must not write to it";
  let arguments = (ins BufferType:$buffer);
  let assemblyFormat = "$buffer attr-dict";
}

def StackOp : NfOp<"stack", [Pure]> {
  let summary = "joins one push to one pop, in the block that reverses the push's block";
  let results = (outs StackType:$result);
  let assemblyFormat = "attr-dict";
}

def PushOp : NfOp<"push"> {
  let summary = "saves a value for the reverse pass; a buffer is saved by reference";
  let arguments = (ins StackType:$stack, AnyType:$value);
  let assemblyFormat = "$value `on` $stack attr-dict `:` type($value)";
}

def PopOp : NfOp<"pop", [Pure]> {
  let summary = "what was pushed by the run of the block that is now being reversed";
  let arguments = (ins StackType:$stack, Indexes:$extents);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$stack `extents` `(` $extents `)` attr-dict `:` type($result)";
}

def CellOp : NfOp<"cell"> {
  let summary = "the cotangent of a scalar, which starts as zero";
  let arguments = (ins TypeAttr:$elementType);
  let results = (outs CellType:$result);
  let assemblyFormat = "$elementType attr-dict";
}

def CreditOp : NfOp<"credit"> {
  let summary = "adds to a cell, from its own block or from any inside that";
  let arguments = (ins CellType:$cell, AnyType:$value);
  let assemblyFormat = "$value `to` $cell attr-dict `:` type($value)";
}

def BalanceOp : NfOp<"balance"> {
  let summary = "what a cell holds";
  let arguments = (ins CellType:$cell);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$cell attr-dict `:` type($result)";
}
