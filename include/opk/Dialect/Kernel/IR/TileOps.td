//===- TileOps.td - The ops of a kernel that has become a launch ----------===//

#ifndef OPK_DIALECT_KERNEL_IR_TILEOPS_TD
#define OPK_DIALECT_KERNEL_IR_TILEOPS_TD

def Kernel_TileOp : Kernel_Op<"tile",
    [Pure, AllTypesMatch<["begin", "end", "threads", "position"]>]> {
  let summary = "Stands for every position of a tile";
  let description = [{
    Whatever uses `position` is computed for each position of the tile, which starts
    at `begin`. `valid` is true before `end`, which a vector never straddles.

    `opk-vectorize` widens those uses to `vector` adjacent positions. `opk-distribute`
    deals the vectors out in turn to the `threads` threads along the block's x or y,
    or both, until each has `unroll`. For a scan, whose `order` is given, each thread
    instead takes adjacent vectors, and the first thread those that come first.
  }];
  let arguments = (ins AnySignlessInteger:$begin, AnySignlessInteger:$end,
                       AnySignlessInteger:$threads, Kernel_Threads:$along,
                       ConfinedAttr<I64Attr, [IntPositive]>:$vector,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$unroll,
                       OptionalAttr<Kernel_OrderAttr>:$order);
  let results = (outs AnySignlessInteger:$position, I1:$valid);
  let assemblyFormat = [{
    $begin `to` $end `threads` $threads `along` $along `vector` $vector
    (`unroll` $unroll^)? (`order` $order^)? attr-dict `:` type($position)
  }];
  let builders = [OpBuilder<(ins "Value":$begin, "Value":$end, "Value":$threads, "Along":$along,
                                 CArg<"int64_t", "1">:$vector, CArg<"int64_t", "0">:$unroll), [{
    build($_builder, $_state, begin, end, threads, along, vector,
          unroll ? $_builder.getI64IntegerAttr(unroll) : IntegerAttr(), OrderAttr());
  }]>];
}

def Kernel_AccumulateOp : Kernel_ReductionOp<"accumulate", [Pure, AttrSizedOperandSegments]> {
  let summary = "Merges the states at one thread's positions in a tile";
  let description = [{
    Positions where `valid` is false are left out. `initial`, if present, is merged
    too. Vector values give scalar results where a vector lies in one row.
  }];
  let arguments = (ins Variadic<AnyType>:$values, AnySignlessInteger:$position, I1:$valid,
                       Variadic<AnyType>:$initial, ArrayAttr:$identities);
  let assemblyFormat = [{
    $values `at` $position `if` $valid (`into` $initial^ `:` type($initial))?
    `over` type($position) `:` type($values) `->` type($results)
  }] # mergeFormat;
}

def Kernel_PrefixOp : Kernel_ReductionOp<"prefix",
    [Pure, AttrSizedOperandSegments, Kernel_SameTypesAsValues<>]> {
  let summary = "Merges `initial` with the states at a thread's earlier positions in a tile";
  let arguments = (ins Variadic<AnyType>:$values, AnySignlessInteger:$position,
                       Variadic<AnyType>:$initial, ArrayAttr:$identities);
  let assemblyFormat = [{
    $values `at` $position `from` $initial `:` type($initial) `over` type($position) `:` type($values)
  }] # mergeFormat;
}

def Kernel_LoopSumOp : Kernel_Op<"loop_sum", [SameOperandsAndResultType]> {
  let summary = "The sum of a value over the enclosing loop's iterations so far";
  let description = [{
    Each position of a tile keeps a sum of its own, which `opk-distribute` makes a
    value that the loop carries.
  }];
  let arguments = (ins AnyType:$value);
  let results = (outs AnyType:$sum);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Kernel_PrefetchOp : Kernel_Op<"prefetch", [MemoryEffects<[MemWrite]>, Kernel_Effect]> {
  let summary = "Starts to bring an element into the L2 cache";
  let arguments = (ins AnyMemRef:$buffer, Index:$index, Optional<Kernel_Predicate>:$condition);
  let assemblyFormat = "$buffer `[` $index `]` (`if` $condition^)? attr-dict `:` type($buffer)";
}

def Kernel_AsyncCopyOp : Kernel_Op<"async_copy", [Kernel_Effect]> {
  let summary = "Starts to copy 4, 8 or 16 aligned bytes into shared memory";
  let description = [{
    It copies zeros where `condition` is false. The target holds garbage until its thread
    has committed the copy, and waited for it.
  }];
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$source, Index:$from,
                       Arg<AnyMemRef, "", [MemWrite]>:$target, Index:$to, I64Attr:$bytes,
                       Optional<Kernel_Predicate>:$condition);
  let assemblyFormat = [{
    $bytes `of` $source `[` $from `]` `to` $target `[` $to `]` (`if` $condition^)? attr-dict
    `:` type($source) `,` type($target)
  }];
}

def Kernel_AsyncCommitOp : Kernel_Op<"async_commit"> {
  let summary = "Makes a group of the copies that the thread has started since its last";
  let assemblyFormat = "attr-dict";
}

def Kernel_AsyncWaitOp : Kernel_Op<"async_wait"> {
  let summary = "Waits for all the thread's groups of copies but the latest `pending`";
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$pending);
  let assemblyFormat = "$pending attr-dict";
}

// Not pure: every thread of the scope must take part.
def Kernel_AllReduceOp : Kernel_ReductionOp<"all_reduce", [Kernel_SameTypesAsValues<>]> {
  let summary = "Merges the states of a row's threads, and gives each the result";
  let description = "With `in_warp`, the threads are instead those of a warp.";
  let arguments = (ins Variadic<AnyType>:$values, ArrayAttr:$identities, UnitAttr:$in_warp);
  let assemblyFormat = [{
    (`in_warp` $in_warp^)? $values `:` type($values)
  }] # mergeFormat;
}

def Kernel_AllScanOp : Kernel_ReductionOp<"all_scan"> {
  let summary = "Merges the states of a row's threads in their order";
  let description = [{
    Gives two states: that of the earlier threads, and that of them all. With `in_warp`, the
    threads are instead those of a warp.
  }];
  let arguments = (ins Variadic<AnyType>:$values, ArrayAttr:$identities, UnitAttr:$in_warp);
  let assemblyFormat = [{
    (`in_warp` $in_warp^)? $values `:` type($values) `->` type($results)
  }] # mergeFormat;
}

def Kernel_IncrementOp : Kernel_Op<"increment",
    [MemoryEffects<[MemRead, MemWrite]>, AttrSizedOperandSegments, Kernel_Effect]> {
  let summary = "Adds to a counter that other threads may be adding to";
  let description = [{
    A `cache` in shared memory has a power of two of slots, each an index plus 1 and
    a count. The first index to want a slot keeps it, and is counted there instead.
    With a `position`, it adds once for each position of that tile.
  }];
  let arguments = (ins AnySignlessInteger:$amount, MemRefOf<[I32, I64]>:$buffer, AnyType:$index,
                       Optional<MemRefOf<[I32]>>:$cache, Optional<Kernel_Predicate>:$condition,
                       Optional<AnySignlessInteger>:$position);
  let assemblyFormat = [{
    $buffer `[` $index `]` `by` $amount (`through` $cache^ `:` type($cache))? (`if` $condition^)?
    (`at` $position^ `:` type($position))? attr-dict `,` type($buffer) `,` type($index) `,` type($amount)
  }];
}

def Kernel_FetchAddOp : Kernel_Op<"fetch_add"> {
  let summary = "Adds to a counter as `kernel.increment` does, and gives what it held";
  let arguments = (ins I32:$amount, Arg<MemRefOf<[I32]>, "", [MemRead, MemWrite]>:$buffer, Index:$index);
  let results = (outs I32:$result);
  let assemblyFormat = "$buffer `[` $index `]` `by` $amount attr-dict `:` type($buffer)";
}

def Kernel_RaiseOp : Kernel_Op<"raise"> {
  let summary = "Raises an unsigned word to `value` atomically, unless it is greater";
  let arguments = (ins I32:$value, Arg<MemRefOf<[I32]>, "", [MemRead, MemWrite]>:$buffer, Index:$index);
  let assemblyFormat = "$buffer `[` $index `]` `to` $value attr-dict `:` type($buffer)";
}

def Kernel_NextTileOp : Kernel_Op<"next_tile"> {
  let summary = "How many blocks of the launch got here before this one";
  let description = [{
    The first element of `buffer` counts them, from 0. One thread asks, and tells the others
    through the shared `word`.
  }];
  let arguments = (ins Arg<MemRefOf<[I64]>, "", [MemRead, MemWrite]>:$buffer,
                       Arg<MemRefOf<[I32]>, "", [MemRead, MemWrite]>:$word);
  let results = (outs I32:$result);
  let assemblyFormat = "$buffer `through` $word attr-dict `:` type($buffer) `,` type($word)";
}

def Kernel_PublishOp : Kernel_Op<"publish"> {
  let summary = "Passes values to other blocks, in elements that are zero until then";
  let description = "Each 32 bits of a lane take one element.";
  let arguments = (ins Variadic<AnyType>:$values, Arg<MemRefOf<[I64]>, "", [MemWrite]>:$buffer,
                       Index:$index, I1:$condition);
  let assemblyFormat = [{
    `(` $values `:` type($values) `)` `to` $buffer `[` $index `]` `if` $condition attr-dict `:` type($buffer)
  }];
}

def Kernel_AwaitOp : Kernel_Op<"await"> {
  let summary = "Waits for what a `kernel.publish` passes, or else gives zeros";
  let arguments = (ins Arg<MemRefOf<[I64]>, "", [MemRead, MemWrite]>:$buffer, Index:$index, I1:$condition);
  let results = (outs Variadic<AnyType>:$values);
  let assemblyFormat = "$buffer `[` $index `]` `if` $condition attr-dict `:` type($buffer) `->` type($values)";
}

def Kernel_PostOp : Kernel_Op<"post"> {
  let summary = "Stores a word that other blocks may be polling";
  let arguments = (ins I32:$value, Arg<MemRefOf<[I32]>, "", [MemWrite]>:$buffer, Index:$index);
  let assemblyFormat = "$value `to` $buffer `[` $index `]` attr-dict `:` type($buffer)";
}

def Kernel_PollOp : Kernel_Op<"poll"> {
  let summary = "Loads a word that another block may post at any time";
  let arguments = (ins Arg<MemRefOf<[I32]>, "", [MemRead, MemWrite]>:$buffer, Index:$index);
  let results = (outs I32:$result);
  let assemblyFormat = "$buffer `[` $index `]` attr-dict `:` type($buffer)";
}

def Kernel_SetConditionOp : Kernel_Op<"set_condition"> {
  let summary = "A call of the driver's `cudaGraphSetConditional`";
  let arguments = (ins I64:$handle, I32:$value);
  let assemblyFormat = "$handle `to` $value attr-dict";
}

def Kernel_AllocSharedOp : Kernel_Op<"alloc_shared"> {
  let summary = "A flat buffer in the block's shared memory";
  let description = [{
    It holds garbage at first. A dynamic `extent` is a host value. A `reserved` buffer is
    a collective's own: it comes out of what guards leave free, and the collective orders
    the accesses to it.
  }];
  let arguments = (ins Optional<Index>:$extent, UnitAttr:$reserved);
  let results = (outs Res<MemRefRankOf<[AnyType], [1]>, "", [MemAlloc]>:$result);
  let assemblyFormat = "(`reserved` $reserved^)? `[` $extent `]` attr-dict `:` type($result)";
  let builders = [OpBuilder<(ins "Type":$element, "Expr":$extent, CArg<"bool", "false">:$reserved)>];
  let hasVerifier = 1;
}

def Kernel_PeerOp : Kernel_Op<"peer", [Pure, AllTypesMatch<["buffer", "result"]>]> {
  let summary = "A `kernel.alloc_shared` of another block of the cluster";
  let arguments = (ins AnyMemRef:$buffer, I32:$rank);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = "$buffer `of` $rank attr-dict `:` type($buffer)";
}

def Kernel_SharedMemoryOp : Kernel_Op<"shared_memory"> {
  let summary = "Shared memory that has been allocated, aligned to 16 bytes";
  let description = "It is static, but `bytes` of 0 stands for what the launch asks for.";
  let arguments = (ins I64Attr:$bytes);
  let results = (outs Res<LLVM_PointerInAddressSpace<3>, "", [MemAlloc]>:$result);
  let assemblyFormat = "$bytes attr-dict";
}

#endif // OPK_DIALECT_KERNEL_IR_TILEOPS_TD
