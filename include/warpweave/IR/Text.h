// Triton's IR as text, on its way in and out of our MLIR.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace warpweave {

/// Parses what Triton prints in generic form. No dialect is registered, so
/// Triton's types and attributes arrive opaque; aliases in them are expanded.
mlir::OwningOpRef<mlir::ModuleOp> parseGeneric(llvm::StringRef text,
                                               mlir::MLIRContext *context);

/// Prints generic form with locations, which every supported Triton parses.
std::string printGeneric(mlir::ModuleOp module);

/// Our own ops in their custom form, Triton's in generic form, no locations.
std::string printReadable(mlir::ModuleOp module);

/// Splits at the commas that stand outside all brackets, and trims the parts.
llvm::SmallVector<llvm::StringRef> splitParameters(llvm::StringRef text);

} // namespace warpweave
