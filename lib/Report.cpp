#include "warpweave/Report.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace warpweave {

void report(StringRef passName, bool applied, Location location,
            const Twine &reason) {
  Builder builder(location.getContext());
  Attribute fields[] = {builder.getStringAttr(passName),
                        builder.getBoolAttr(applied),
                        builder.getStringAttr(reason)};
  emitRemark(location) << Attribute(builder.getArrayAttr(fields));
}

std::optional<Decision> asDecision(Diagnostic &diagnostic) {
  if (diagnostic.getSeverity() != DiagnosticSeverity::Remark)
    return std::nullopt;
  auto fields = cast<ArrayAttr>(diagnostic.getArguments()[0].getAsAttribute());
  FileLineColLoc position = sourcePosition(diagnostic.getLocation());
  return Decision{cast<StringAttr>(fields[0]).str(),
                  cast<BoolAttr>(fields[1]).getValue(),
                  cast<StringAttr>(fields[2]).str(),
                  position ? position.getFilename().str() : "",
                  position ? int(position.getLine()) : 0};
}

static constexpr StringLiteral kFindings = "ww.findings";

void addFinding(ModuleOp module, StringRef name, ArrayRef<int64_t> numbers) {
  NamedAttrList all(module->getAttrOfType<DictionaryAttr>(kFindings));
  all.set(name, DenseI64ArrayAttr::get(module.getContext(), numbers));
  module->setAttr(kFindings, all.getDictionary(module.getContext()));
}

Findings takeFindings(ModuleOp module) {
  Findings findings;
  if (auto all = cast_or_null<DictionaryAttr>(module->removeAttr(kFindings)))
    for (NamedAttribute each : all)
      findings[each.getName().str()] =
          cast<DenseI64ArrayAttr>(each.getValue()).asArrayRef();
  return findings;
}

FileLineColLoc sourcePosition(Location location) {
  // A call site lists the callee first, which is where the user wrote the op,
  // unless it is a function of Triton's own, such as `tl.sum`.
  FileLineColLoc innermost, users;
  location->walk([&](Location part) {
    auto position = dyn_cast<FileLineColLoc>(part);
    if (!position)
      return WalkResult::advance();
    innermost = innermost ? innermost : position;
    StringRef file = position.getFilename();
    if (file.contains("/triton/language/") ||
        file.contains("/triton/experimental/"))
      return WalkResult::advance();
    users = position;
    return WalkResult::interrupt();
  });
  return users ? users : innermost;
}

LogicalResult Decline::operator()(Operation *op, const Twine &reason) const {
  if (!passName.empty())
    report(passName, /*applied=*/false, op->getLoc(), reason);
  return failure();
}

} // namespace warpweave
