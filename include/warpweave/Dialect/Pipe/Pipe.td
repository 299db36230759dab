include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Pipe_Dialect : Dialect {
  let name = "pipe";
  let cppNamespace = "::warpweave::pipe";
  let summary = "A producer and a consumer that share rings of buffers";
  let description = [{
    Says which side holds which slot when, and nothing of how a target signals
    that. Each side keeps a pipeline state for each ring, which names a slot and
    a phase. Both sides acquire a ring's slots equally often, in the same order.
  }];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def Pipe_RingType : TypeDef<Pipe_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "a ring";
}

class Pipe_Attr<string name, string spelling> : AttrDef<Pipe_Dialect, name> {
  let mnemonic = spelling;
  let assemblyFormat = "`<` struct(params) `>`";
}

def Pipe_ScheduleAttr : Pipe_Attr<"Schedule", "schedule"> {
  let summary = "What a planner has chosen for the kernel that carries this";
  let parameters = (ins
    "int64_t":$producer_warps,
    "int64_t":$producer_registers,
    "int64_t":$launch_registers,
    "int64_t":$ctas_per_sm,
    // A CTA runs several programs, and takes them in grouped order.
    DefaultValuedParameter<"bool", "false">:$persistent,
    DefaultValuedParameter<"bool", "false">:$grouped,
    // Loads wait for stores only if a test at run time finds that they may meet.
    DefaultValuedParameter<"bool", "false">:$tests_aliasing);
}

def Pipe_CopyAttr : Pipe_Attr<"Copy", "copy"> {
  let summary = "Gives the load that carries this to the producer";
  let parameters = (ins
    // Loads of one channel fill one slot. Channels may take turns on a ring.
    "int64_t":$channel,
    "int64_t":$ring,
    "int64_t":$depth,
    "::mlir::Type":$buffer,
    // For pointers: the contiguous axis, and the elements in one copy.
    DefaultValuedParameter<"int64_t", "0">:$dim,
    DefaultValuedParameter<"int64_t", "0">:$width,
    // Its first reader is a deferred MMA.
    DefaultValuedParameter<"bool", "false">:$deferred);
}

class Pipe_Op<string mnemonic, list<Trait> traits = []>
    : Op<Pipe_Dialect, mnemonic, traits> {
  let hasVerifier = 1;
}

def Pipe_RingOp : Pipe_Op<"ring"> {
  let summary = "`depth` slots, each with a buffer of each type in `buffers`";
  let description = [{
    Serves the next `pipe.partition` of its block. A ring without buffers only
    keeps the two sides in order. With `hands_over` the producer drains each of
    its slots, and both sides skip the ring if `only_if` is false.
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntPositive]>:$depth,
                       TypeArrayAttr:$buffers, UnitAttr:$hands_over,
                       Optional<I1>:$only_if);
  let results = (outs Pipe_RingType:$ring);
  let assemblyFormat = [{
    $depth `x` $buffers (`hands_over` $hands_over^)? (`if` $only_if^)? attr-dict
  }];
}

def Pipe_PartitionOp : Pipe_Op<"partition"> {
  let summary = "Runs a producer on warps of its own, beside the kernel's";
  let description = [{
    The kernel's warps run the consumer, which yields the results. The producer
    has `registers` a thread, and takes only scalars and rings from outside.
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntPositive]>:$warps,
                       ConfinedAttr<I32Attr, [IntPositive]>:$registers);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$producer, SizedRegion<1>:$consumer);
  let assemblyFormat = [{
    `warps` `(` $warps `)` `registers` `(` $registers `)`
    (`->` type($results)^)? `producer` $producer `consumer` $consumer attr-dict
  }];
}

def Pipe_YieldOp : Pipe_Op<"yield", [Terminator, HasParent<"PartitionOp">]> {
  let summary = "Ends one side";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Pipe_AcquireOp : Pipe_Op<"acquire"> {
  let summary = "Waits until the next slot is full, or for the producer empty";
  let description = [{
    Yields the slot's pipeline state, which is not negative. The producer marks
    as `deferred` a slot that the consumer reads one iteration late.
  }];
  let arguments = (ins Pipe_RingType:$ring, UnitAttr:$deferred);
  let results = (outs I32:$state);
  let assemblyFormat = "$ring (`deferred` $deferred^)? attr-dict";
  let builders = [
    OpBuilder<(ins "::mlir::Value":$ring, CArg<"bool", "false">:$deferred), [{
      build($_builder, $_state, $_builder.getI32Type(), ring, deferred);
    }]>];
}

class Pipe_SlotUse<string mnemonic, dag more = (ins), string format = "attr-dict">
    : Pipe_Op<mnemonic> {
  let arguments = !con((ins Pipe_RingType:$ring, I32:$state), more);
  let assemblyFormat = "$ring `[` $state `]` " # format;
}

def Pipe_BufferOp : Pipe_SlotUse<"buffer", (ins I32Attr:$index),
                                 "$index attr-dict `:` type($buffer)"> {
  let summary = "One of the slot's buffers";
  let results = (outs AnyType:$buffer);
}

def Pipe_BulkCopyOp : Pipe_SlotUse<"bulk_copy",
    (ins I32Attr:$index, AnyType:$descriptor, Variadic<I32>:$indices),
    "$index `from` $descriptor `[` $indices `]` attr-dict `:` type($descriptor)"> {
  let summary = "Starts to fill one of the slot's buffers from a descriptor";
}

def Pipe_CommitOp : Pipe_SlotUse<"commit"> {
  let summary = "The slot is full once the copies that the producer started land";
}

def Pipe_ReleaseOp : Pipe_SlotUse<"release", (ins Optional<I1>:$only_if),
                                  "(`if` $only_if^)? attr-dict"> {
  let summary = "The consumer is done with the slot";
}

def Pipe_RecheckOp : Pipe_SlotUse<"recheck"> {
  let summary = "The consumer waits again for a slot that it holds";
  let description = [{
    The wait passes at once. But it is a loop, and so an assembler's scheduler
    moves nothing across it.
  }];
}

def Pipe_DrainOp : Pipe_SlotUse<"drain"> {
  let summary = "The producer waits for the slot's release";
}
