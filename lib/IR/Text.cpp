#include "warpweave/IR/Text.h"

#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace warpweave {
namespace {

/// The attribute by which the bridge makes Triton print generic form.
constexpr StringLiteral kGenericMark = "print_generic";

bool isIdentifierChar(char c) {
  return llvm::isAlnum(c) || c == '_' || c == '$' || c == '.' || c == '-';
}

/// The string literal that `text` starts with, quotes included.
StringRef takeString(StringRef text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"')
    end += text[end] == '\\' ? 2 : 1;
  return text.take_front(end + 1);
}

/// The `#name` or `!name` that `text` starts with.
StringRef takeSymbol(StringRef text) {
  return text.take_front(1 +
                         text.drop_front().take_while(isIdentifierChar).size());
}

void appendExpanded(StringRef line, const llvm::StringMap<std::string> &aliases,
                    std::string &out) {
  while (!line.empty()) {
    StringRef token = line.take_until(
        [](char c) { return c == '"' || c == '#' || c == '!'; });
    if (token.empty())
      token = line.front() == '"' ? takeString(line) : takeSymbol(line);
    auto alias = aliases.find(token);
    out += alias == aliases.end() ? token : StringRef(alias->second);
    line = line.drop_front(token.size());
  }
}

/// The parser keeps the body of an opaque type as text, so an alias in it would
/// dangle. Location aliases never occur there and are left to the parser.
std::string expandAliases(StringRef text) {
  llvm::StringMap<std::string> aliases;
  std::string out;
  for (StringRef line : llvm::split(text, '\n')) {
    bool symbol = line.starts_with("#") || line.starts_with("!");
    StringRef name = symbol ? takeSymbol(line) : StringRef();
    StringRef value = line.drop_front(name.size());
    if (symbol && value.consume_front(" = ") && !value.starts_with("loc(")) {
      std::string expanded;
      appendExpanded(value, aliases, expanded);
      aliases[name] = std::move(expanded);
    } else {
      appendExpanded(line, aliases, out);
    }
    out += '\n';
  }
  return out;
}

} // namespace

OwningOpRef<ModuleOp> parseGeneric(StringRef text, MLIRContext *context) {
  // The mark is what Triton's verifier objects to, and ours would too.
  ParserConfig config(context, /*verifyAfterParse=*/false);
  auto module = parseSourceString<ModuleOp>(expandAliases(text), config);
  if (module)
    (*module)->removeAttr(kGenericMark);
  return module;
}

std::string printGeneric(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream, OpPrintingFlags()
                            .printGenericOpForm()
                            .enableDebugInfo()
                            .assumeVerified());
  return text;
}

std::string printReadable(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream, OpPrintingFlags().assumeVerified());
  return text;
}

SmallVector<StringRef> splitParameters(StringRef text) {
  SmallVector<StringRef> parts;
  int depth = 0;
  size_t start = 0;
  for (auto [at, c] : llvm::enumerate(text)) {
    depth += StringRef("<[{(").contains(c) - StringRef(">]})").contains(c);
    if (c == ',' && depth == 0) {
      parts.push_back(text.slice(start, at).trim());
      start = at + 1;
    }
  }
  parts.push_back(text.drop_front(start).trim());
  return parts;
}

} // namespace warpweave
