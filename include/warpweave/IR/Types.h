// Typed views of Triton's opaque types and layout attributes.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "warpweave/Target/Target.h"

namespace warpweave {
using namespace mlir;
using llvm::all_of;
using llvm::any_of;
using llvm::none_of;
using llvm::zip;

using Shape = SmallVector<int64_t, 4>;

/// A layout attribute, `#ttg.kind<{name = value, ...}>`.
class Layout {
public:
  enum Kind {
    Blocked,
    Slice,
    NvidiaMma,
    AmdMfma,
    AmdWmma,
    DotOperand,
    Linear,
    NvmmaShared,
    SwizzledShared,
    AmdRotatingShared,
    /// Has no parameters here: its syntax is its own.
    PaddedShared,
    TensorMemory,
    Other
  };

  explicit Layout(Attribute attribute);

  static Attribute blocked(MLIRContext *context,
                           ArrayRef<int64_t> sizePerThread,
                           ArrayRef<int64_t> threadsPerWarp,
                           ArrayRef<int64_t> warpsPerCTA,
                           ArrayRef<int64_t> order);
  static Attribute slice(int64_t dim, Attribute parent);
  static Attribute nvmmaShared(MLIRContext *context, int64_t swizzleBytes,
                               bool transposed, int64_t elementBits);
  static Attribute unswizzled(MLIRContext *context, ArrayRef<int64_t> order);

  Kind kind() const { return which; }
  Attribute get(StringRef name) const;
  /// An integer or boolean parameter; 0 if it is absent.
  int64_t integer(StringRef name) const;
  Shape integers(StringRef name) const;
  Attribute parent() const { return get("parent"); }
  /// The attribute with another value for that parameter.
  Attribute with(StringRef name, Attribute value) const;

private:
  Kind which = Other;
  StringRef spelling;
  DictionaryAttr parameters;
};

/// `!ttg.memdesc`: a buffer in shared or tensor memory, or a view of one.
struct MemDesc {
  Shape shape;
  Type element;
  Attribute layout;
  Attribute space;
  bool isMutable = true;
  /// The shape of the allocation behind a subslice, as printed; or empty.
  std::string allocShape;

  static bool classof(Type type);
  static MemDesc from(Type type);
  static MemDesc shared(ArrayRef<int64_t> shape, Type element,
                        Attribute layout);
  Type type() const;
  int64_t bytes() const;
  /// Whether `type` is that of a buffer in tensor memory.
  static bool isInTensorMemory(Type type);
  /// The type of a buffer that holds `count` of these.
  MemDesc times(int64_t count) const;
};

/// What a `!tt.ptr`, or a tensor of them, points to; null for other types.
Type pointeeOf(Type type);

/// The block of a `!tt.tensordesc`, with its shared layout as the encoding.
RankedTensorType blockOfDescriptor(Type type);

/// The `!tt.tensordesc` of such blocks.
Type descriptorOf(RankedTensorType block, bool wrapsTensor);

/// The width of a scalar, or of a tensor's elements. Pointers have 64 bits.
int64_t elementBits(Type type);

/// The size of a scalar or tensor in memory.
int64_t byteSize(Type type);

Type asyncTokenType(MLIRContext *context);

Shape toShape(ArrayAttr array);

} // namespace warpweave
