#include "warpweave/IR/Builder.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/TypeUtilities.h"

namespace warpweave {

static constexpr StringLiteral kOpaqueZero = "mov.u32 $0, 0;";

IRBuilder::IRBuilder(Operation *anchor)
    : OpBuilder(anchor), location(anchor->getLoc()),
      release(Release::of(anchor)) {}

IRBuilder IRBuilder::after(Operation *anchor) {
  IRBuilder builder(anchor);
  builder.setInsertionPointAfter(anchor);
  return builder;
}

Operation *IRBuilder::make(StringRef name, TypeRange results,
                           ValueRange operands,
                           ArrayRef<NamedAttribute> attributes,
                           unsigned regions) {
  OperationState state(location, name, operands, results, attributes);
  for (unsigned i = 0; i < regions; ++i)
    state.addRegion()->emplaceBlock();
  return create(state);
}

Operation *IRBuilder::remake(Operation *op, TypeRange results) {
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), results,
                       op->getRawDictionaryAttrs().getValue());
  state.propertiesAttr = op->getPropertiesAsAttribute();
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  return create(state);
}

NamedAttribute IRBuilder::i32Attribute(StringRef name, int64_t value) {
  return getNamedAttr(name, getI32IntegerAttr(value));
}

NamedAttribute IRBuilder::segments(ArrayRef<int32_t> sizes) {
  return getNamedAttr("operandSegmentSizes", getDenseI32ArrayAttr(sizes));
}

Value IRBuilder::constant(int64_t value, Type type) {
  return make<ConstantOp>(type, {},
                          getNamedAttr("value", getIntegerAttr(type, value)))
      .result();
}

Value IRBuilder::real(double value, Type type) {
  Attribute number = getFloatAttr(getElementTypeOrSelf(type), value);
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    number = DenseElementsAttr::get(tensor, number);
  return make<ConstantOp>(type, {}, getNamedAttr("value", number)).result();
}

Value IRBuilder::compare(Compare predicate, Value left, Value right) {
  Type type = getI1Type();
  if (auto tensor = dyn_cast<RankedTensorType>(left.getType()))
    type = tensor.clone(type);
  return make<CmpIOp>(
             type, {left, right},
             getNamedAttr("predicate", getI64IntegerAttr(int(predicate))))
      .result();
}

Value IRBuilder::select(Value condition, Value then, Value otherwise) {
  return make<SelectOp>(then.getType(), {condition, then, otherwise}).result();
}

Value IRBuilder::range(int64_t extent, Attribute layout) {
  return make<MakeRangeOp>(
             RankedTensorType::get({extent}, getI32Type(), layout), {},
             {i32Attribute("start", 0), i32Attribute("end", extent)})
      .result();
}

Value IRBuilder::expandDims(Value tensor, int axis, Type result) {
  return make<ExpandDimsOp>(result, tensor, i32Attribute("axis", axis))
      .result();
}

Value IRBuilder::transpose(Value matrix) {
  auto type = cast<RankedTensorType>(matrix.getType());
  return make<TransOp>(type.clone({type.getDimSize(1), type.getDimSize(0)}),
                       matrix,
                       getNamedAttr("order", getDenseI32ArrayAttr({1, 0})))
      .result();
}

Value IRBuilder::programId(int axis) {
  return make<ProgramIdOp>(getI32Type(), {}, i32Attribute("axis", axis))
      .result();
}

Value IRBuilder::numPrograms(int axis) {
  return make<NumProgramsOp>(getI32Type(), {}, i32Attribute("axis", axis))
      .result();
}

Value IRBuilder::rankInCluster() {
  return scalarAsm("mov.u32 $0, %cluster_ctarank;", /*pure=*/true);
}

Value IRBuilder::smCount() {
  return scalarAsm("mov.u32 $0, %nsmid;", /*pure=*/true);
}

Value IRBuilder::opaqueZero() { return scalarAsm(kOpaqueZero, /*pure=*/false); }

Value IRBuilder::opaque(Value reals) {
  Value program = programId(2);
  Value always = compare(Compare::ne, program, numPrograms(2));
  return select(always, reals, real(2, reals.getType()));
}

bool isOpaqueZero(Value value) {
  auto assembly = value.getDefiningOp<InlineAsmOp>();
  return assembly && assembly.text() == kOpaqueZero;
}

Value IRBuilder::scalarAsm(StringRef text, bool pure) {
  Value value = elementwiseAsm(text, "=r", getI32Type(), {}, pure);
  if (!pure)
    setInternal(value.getDefiningOp());
  return value;
}

Value IRBuilder::roundedProduct(Value left, Value right) {
  return elementwiseAsm("mul.rn.f32 $0, $1, $2;", "=f,f,f", left.getType(),
                        {left, right}, /*pure=*/true);
}

Value IRBuilder::wideAddPtr(Value pointers, Value offsets) {
  unsigned shift = llvm::Log2_64(byteSize(pointeeOf(pointers.getType())));
  return elementwiseAsm(
      "{ .reg .b64 wide; cvt.s64.s32 wide, $2; shl.b64 wide, wide, " +
          std::to_string(shift) + "; add.s64 $0, $1, wide; }",
      "=l,l,r", pointers.getType(), {pointers, offsets}, /*pure=*/true);
}

Value IRBuilder::elementwiseAsm(StringRef text, StringRef constraints,
                                Type result, ValueRange operands, bool pure) {
  return make<InlineAsmOp>(
             result, operands,
             {getNamedAttr("asm_string", getStringAttr(text)),
              getNamedAttr("constraints", getStringAttr(constraints)),
              getNamedAttr("pure", getBoolAttr(pure)),
              i32Attribute("packed_element", 1)})
      .result();
}

ForOp IRBuilder::forLoop(Value lower, Value upper, Value step,
                         ValueRange inits) {
  SmallVector<Value> operands{lower, upper, step};
  llvm::append_range(operands, inits);
  ForOp loop(make(ForOp::name, inits.getTypes(), operands, {}, 1));
  loop.body().addArgument(lower.getType(), location);
  for (Value init : inits)
    loop.body().addArgument(init.getType(), location);
  return loop;
}

WhileOp IRBuilder::whileLoop(ValueRange inits) {
  WhileOp loop(make(WhileOp::name, inits.getTypes(), inits, {}, 2));
  for (Region &region : loop->getRegions())
    for (Value init : inits)
      region.addArgument(init.getType(), location);
  return loop;
}

IfOp IRBuilder::ifElse(Value condition, TypeRange results) {
  return IfOp(make(IfOp::name, results, condition, {}, 2));
}

void IRBuilder::yield(Block &block, ValueRange values) {
  InsertionGuard guard(*this);
  setInsertionPointToEnd(&block);
  make<YieldOp>({}, values);
}

void IRBuilder::branch(Value condition, Block *then, Block *otherwise) {
  OperationState state(location, CondBranchOp::name, condition, {},
                       segments({1, 0, 0}));
  state.addSuccessors({then, otherwise});
  create(state);
}

WarpSpecializeOp IRBuilder::warpSpecialize(TypeRange results,
                                           ValueRange captures,
                                           Block &partition, int warps,
                                           int registers) {
  InsertionGuard guard(*this);
  bool onPartitions = release.partitionsHoldCaptures();
  Operation *op = make(
      WarpSpecializeOp::name, results, onPartitions ? ValueRange() : captures,
      {getNamedAttr("partitionNumWarps", getDenseI32ArrayAttr(warps)),
       getNamedAttr("requestedRegisters", getDenseI32ArrayAttr(registers))},
      2);
  setInsertionPointToEnd(&op->getRegion(1).front());
  Region &region = make(PartitionsOp::name, {},
                        onPartitions ? captures : ValueRange(), {}, 1)
                       ->getRegion(0);
  Block &body = region.front();
  body.getOperations().splice(body.end(), partition.getOperations());
  for (Value capture : captures)
    capture.replaceUsesWithIf(
        body.addArgument(capture.getType(), location), [&](OpOperand &use) {
          return region.isAncestor(use.getOwner()->getParentRegion());
        });
  setInsertionPointToEnd(&body);
  make<WarpReturnOp>({}, {});
  return WarpSpecializeOp(op);
}

Value IRBuilder::allocate(const MemDesc &desc) {
  return make<LocalAllocOp>(desc.type(), {}).result();
}

Value IRBuilder::index(Value buffer, Value position) {
  MemDesc slot = MemDesc::from(buffer.getType());
  slot.shape.erase(slot.shape.begin());
  return make<MemDescIndexOp>(slot.type(), {buffer, position}).result();
}

Operation *IRBuilder::barrier() {
  if (!release.barriersNameSpaces())
    return make("ttg.local_barrier", {}, {});
  return make("ttg.barrier", {}, {}, i32Attribute("addrSpace", /*local=*/1));
}

void IRBuilder::debugBarrier() {
  if (release.barriersNameSpaces())
    make("ttg.barrier", {}, {}, i32Attribute("addrSpace", /*all=*/31));
  else
    make("gpu.barrier", {}, {});
}

void IRBuilder::proxyFence() {
  make<ProxyFenceOp>({}, {}, getNamedAttr("bCluster", getBoolAttr(false)));
}

void IRBuilder::asyncCopy(Value pointers, Value buffer, Value mask,
                          int64_t contiguity) {
  SmallVector<Value> operands{pointers, buffer};
  if (mask)
    operands.push_back(mask);
  make<AsyncCopyOp>(asyncTokenType(context), operands,
                    {segments({1, 1, mask ? 1 : 0, 0}),
                     i32Attribute("contiguity", contiguity)});
}

void IRBuilder::tmaLoad(Value descriptor, ValueRange indices, Value barrier,
                        Value buffer) {
  SmallVector<Value> operands{descriptor};
  llvm::append_range(operands, indices);
  operands.append({barrier, buffer, constant(1, getI1Type())});
  SmallVector<NamedAttribute> attributes;
  if (release.tmaLoadsHaveSegments())
    attributes.push_back(segments({1, int32_t(indices.size()), 0, 1, 1, 1}));
  make<TmaLoadOp>({}, operands, attributes);
}

DotWaitOp IRBuilder::dotWait(ValueRange values, int64_t pendings) {
  return make<DotWaitOp>(values.getTypes(), values,
                         i32Attribute("pendings", pendings));
}

void IRBuilder::initBarrier(Value barrier, int64_t count) {
  make<InitBarrierOp>({}, barrier, i32Attribute("count", count));
}

void IRBuilder::waitBarrier(Value barrier, Value parity, Value predicate) {
  SmallVector<Value> operands{barrier, parity};
  if (predicate)
    operands.push_back(predicate);
  make<WaitBarrierOp>({}, operands, segments({1, 1, predicate ? 1 : 0, 0}));
}

Operation *IRBuilder::arrive(Value barrier, int64_t count, Value predicate) {
  SmallVector<Value> operands{barrier};
  if (predicate)
    operands.push_back(predicate);
  return make<ArriveOp>({}, operands, i32Attribute("count", count));
}

Operation *IRBuilder::expect(Value barrier, int64_t bytes) {
  return make<ExpectOp>({}, {barrier, constant(1, getI1Type())},
                        i32Attribute("size", bytes));
}

Operation *IRBuilder::arriveAfterCopies(Value barrier) {
  return make<CopyArriveOp>({}, barrier,
                            getNamedAttr("noIncrement", getUnitAttr()));
}

Value IRBuilder::addressOf(Value buffer) {
  // A lowered buffer is its base address, then one offset per dimension.
  std::string lowered = "!llvm.struct<(ptr<3>";
  for (size_t i = 0; i < MemDesc::from(buffer.getType()).shape.size(); ++i)
    lowered += ", i32";
  Value fields = make(UnrealizedConversionCastOp::getOperationName(),
                      parseType(lowered + ")>", context), buffer)
                     ->getResult(0);
  return make("llvm.extractvalue", parseType("!llvm.ptr<3>", context), fields,
              getNamedAttr("position", getDenseI64ArrayAttr(0)))
      ->getResult(0);
}

void IRBuilder::ptx(StringRef text, StringRef constraints,
                    ValueRange operands) {
  make("llvm.inline_asm", {}, operands,
       {getNamedAttr("asm_string", getStringAttr(text)),
        getNamedAttr("constraints", getStringAttr(constraints)),
        getNamedAttr("has_side_effects", getUnitAttr())});
}

void IRBuilder::storeToCluster(Value scalar, Value buffer, int64_t ctas) {
  Operation *bits = make<BitcastOp>(getI32Type(), scalar);
  Value address =
      make("llvm.ptrtoint", getI32Type(), addressOf(buffer))->getResult(0);
  ptx("{ .reg .pred sends; .reg .b32 peer, there; mov.u32 peer, %tid.x; "
      "setp.lt.u32 sends, peer, " +
          std::to_string(ctas) +
          "; "
          "@sends mapa.shared::cluster.u32 there, $0, peer; "
          "@sends st.shared::cluster.b32 [there], $1; }",
      "r,r", {address, bits->getResult(0)});
  for (Operation &op :
       llvm::make_range(std::next(bits->getIterator()), getInsertionPoint()))
    setInternal(&op);
}

void IRBuilder::arriveInCluster(bool releases) {
  ptx(releases ? "barrier.cluster.arrive.aligned;"
               : "barrier.cluster.arrive.relaxed.aligned;",
      "~{memory}", {});
  setInternal(&*std::prev(getInsertionPoint()));
}

void IRBuilder::waitForCluster() {
  ptx("barrier.cluster.wait.aligned;", "~{memory}", {});
  setInternal(&*std::prev(getInsertionPoint()));
}

Value IRBuilder::hide(Value buffer) {
  // Triton's alias analysis insists on knowing an op whose first result is a
  // buffer, and gives up on the others. The cast folds away after lowering.
  SmallVector<Value> values{i32(0), buffer};
  return make(UnrealizedConversionCastOp::getOperationName(),
              ValueRange(values).getTypes(), values)
      ->getResult(1);
}

} // namespace warpweave
