#include "warpweave/IR/Types.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/TypeUtilities.h"
#include "warpweave/IR/Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace warpweave {
namespace {

/// The text between the brackets of `!dialect.name<...>`, if `type` is that.
std::optional<StringRef> bodyOf(Type type, StringRef dialect, StringRef name) {
  auto opaque = dyn_cast<OpaqueType>(type);
  if (!opaque || opaque.getDialectNamespace() != dialect)
    return std::nullopt;
  StringRef data = opaque.getTypeData();
  if (data.consume_front(name) && data.consume_front("<") &&
      data.consume_back(">"))
    return data;
  return std::nullopt;
}

Attribute gpuAttribute(MLIRContext *context, const std::string &data) {
  return OpaqueAttr::get(StringAttr::get(context, "ttg"), data,
                         NoneType::get(context));
}

Type gpuType(MLIRContext *context, StringRef data) {
  return OpaqueType::get(StringAttr::get(context, "ttg"), data);
}

template <typename T> std::string toString(T value) {
  std::string text;
  llvm::raw_string_ostream(text) << value;
  return text;
}

std::string list(ArrayRef<int64_t> values) {
  return llvm::formatv("[{0}]", llvm::make_range(values.begin(), values.end()));
}

RankedTensorType parseTensor(StringRef body, MLIRContext *context) {
  return cast<RankedTensorType>(
      parseType(("tensor<" + body + ">").str(), context));
}

} // namespace

Layout::Layout(Attribute attribute) {
  auto opaque = dyn_cast_or_null<OpaqueAttr>(attribute);
  if (!opaque)
    return;
  auto [name, body] = opaque.getAttrData().split('<');
  if (name == "tensor_memory_encoding") { // which has no braces
    parameters = dyn_cast_or_null<DictionaryAttr>(parseAttribute(
        ("{" + body.drop_back() + "}").str(), attribute.getContext()));
    which = parameters ? TensorMemory : Other;
  }
  if (opaque.getDialectNamespace() != "ttg")
    return;
  spelling = opaque.getAttrData();
  which = llvm::StringSwitch<Kind>(name)
              .Case("blocked", Blocked)
              .Case("slice", Slice)
              .Case("nvidia_mma", NvidiaMma)
              .Case("amd_mfma", AmdMfma)
              .Case("amd_wmma", AmdWmma)
              .Case("dot_op", DotOperand)
              .Case("linear", Linear)
              .Case("nvmma_shared", NvmmaShared)
              .Case("swizzled_shared", SwizzledShared)
              .Case("amd_rotating_shared", AmdRotatingShared)
              .Case("padded_shared", PaddedShared)
              .Default(Other);
  if (which == PaddedShared)
    return;
  if (which != Other)
    parameters = dyn_cast_or_null<DictionaryAttr>(
        parseAttribute(body.drop_back(), attribute.getContext()));
  if (!parameters)
    which = Other;
}

Attribute Layout::blocked(MLIRContext *context, ArrayRef<int64_t> sizePerThread,
                          ArrayRef<int64_t> threadsPerWarp,
                          ArrayRef<int64_t> warpsPerCTA,
                          ArrayRef<int64_t> order) {
  return gpuAttribute(context,
                      "blocked<{sizePerThread = " + list(sizePerThread) +
                          ", threadsPerWarp = " + list(threadsPerWarp) +
                          ", warpsPerCTA = " + list(warpsPerCTA) +
                          ", order = " + list(order) + "}>");
}

Attribute Layout::slice(int64_t dim, Attribute parent) {
  return gpuAttribute(parent.getContext(),
                      "slice<{dim = " + toString(dim) +
                          ", parent = " + toString(parent) + "}>");
}

Attribute Layout::nvmmaShared(MLIRContext *context, int64_t swizzleBytes,
                              bool transposed, int64_t elementBits) {
  return gpuAttribute(
      context, "nvmma_shared<{swizzlingByteWidth = " + toString(swizzleBytes) +
                   ", transposed = " + (transposed ? "true" : "false") +
                   ", elementBitWidth = " + toString(elementBits) + "}>");
}

Attribute Layout::unswizzled(MLIRContext *context, ArrayRef<int64_t> order) {
  return gpuAttribute(
      context,
      "swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = " +
          list(order) + "}>");
}

Attribute Layout::get(StringRef name) const {
  return parameters ? parameters.get(name) : Attribute();
}

Attribute Layout::with(StringRef name, Attribute value) const {
  // Triton reads some layouts' parameters only in their order.
  auto [kind, body] = spelling.split("<{");
  SmallVector<std::string> parts;
  for (StringRef part : splitParameters(body.drop_back(2))) {
    parts.push_back(part.str());
    if (part.split(" = ").first == name)
      parts.back() = (name + " = " + toString(value)).str();
  }
  return gpuAttribute(value.getContext(),
                      (kind + "<{" + llvm::join(parts, ", ") + "}>").str());
}

int64_t Layout::integer(StringRef name) const {
  auto value = dyn_cast_or_null<IntegerAttr>(get(name));
  return value ? value.getValue().getZExtValue() : 0;
}

Shape Layout::integers(StringRef name) const {
  return toShape(dyn_cast_or_null<ArrayAttr>(get(name)));
}

bool MemDesc::classof(Type type) {
  return bodyOf(type, "ttg", "memdesc").has_value();
}

MemDesc MemDesc::from(Type type) {
  MLIRContext *context = type.getContext();
  SmallVector<StringRef> parts =
      splitParameters(*bodyOf(type, "ttg", "memdesc"));
  RankedTensorType tensor = parseTensor(parts[0], context);
  MemDesc desc{Shape(tensor.getShape()),
               tensor.getElementType(),
               parseAttribute(parts[1], context),
               parseAttribute(parts[2], context),
               /*isMutable=*/false,
               /*allocShape=*/""};
  for (StringRef part : ArrayRef(parts).drop_front(3)) {
    if (part == "mutable")
      desc.isMutable = true;
    else
      desc.allocShape = part.str();
  }
  return desc;
}

MemDesc MemDesc::shared(ArrayRef<int64_t> shape, Type element,
                        Attribute layout) {
  return {Shape(shape),
          element,
          layout,
          gpuAttribute(element.getContext(), "shared_memory"),
          /*isMutable=*/true,
          /*allocShape=*/""};
}

Type MemDesc::type() const {
  std::string text = "memdesc<";
  llvm::raw_string_ostream stream(text);
  for (int64_t extent : shape)
    stream << extent << "x";
  stream << element << ", " << layout << ", " << space
         << (isMutable ? ", mutable" : "") << (allocShape.empty() ? "" : ", ")
         << allocShape << ">";
  return gpuType(element.getContext(), text);
}

bool MemDesc::isInTensorMemory(Type type) {
  std::optional<StringRef> body = bodyOf(type, "ttg", "memdesc");
  return body && body->contains("#ttng.tensor_memory");
}

int64_t MemDesc::bytes() const {
  return ShapedType::getNumElements(shape) * byteSize(element);
}

MemDesc MemDesc::times(int64_t count) const {
  MemDesc many = *this;
  many.shape.insert(many.shape.begin(), count);
  return many;
}

Type pointeeOf(Type type) {
  std::optional<StringRef> body =
      bodyOf(getElementTypeOrSelf(type), "tt", "ptr");
  return body ? parseType(splitParameters(*body)[0], type.getContext())
              : Type();
}

RankedTensorType blockOfDescriptor(Type type) {
  std::optional<StringRef> body = bodyOf(type, "tt", "tensordesc");
  if (!body)
    return {};
  // Before 3.8 the body is a whole tensor type.
  if (body->consume_front("tensor<"))
    body->consume_back(">");
  return parseTensor(*body, type.getContext());
}

Type descriptorOf(RankedTensorType block, bool wrapsTensor) {
  std::string text = toString(block);
  StringRef body = StringRef(text).drop_front(StringRef("tensor").size());
  return OpaqueType::get(StringAttr::get(block.getContext(), "tt"),
                         "tensordesc" +
                             (wrapsTensor ? "<" + text + ">" : body.str()));
}

int64_t elementBits(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64;
}

int64_t byteSize(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return (tensor ? tensor.getNumElements() : 1) * ((elementBits(type) + 7) / 8);
}

Type asyncTokenType(MLIRContext *context) {
  return gpuType(context, "async.token");
}

Shape toShape(ArrayAttr array) {
  Shape values;
  if (array)
    for (auto value : array.getAsRange<IntegerAttr>())
      values.push_back(value.getInt());
  return values;
}

} // namespace warpweave
