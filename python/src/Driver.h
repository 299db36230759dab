// Runs passes on IR text: all that the Python bindings need.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace warpweave {

struct RunResult {
  std::string text;
  bool changed = false;
  /// Whether ops of our own dialect are left, so that only we can read `text`.
  bool usesPipe = false;
  std::map<std::string, std::vector<int64_t>> findings;
  /// Pass name, applied, reason, file and line of each decision.
  std::vector<std::tuple<std::string, bool, std::string, std::string, int>>
      decisions;
  /// Not empty if parsing or a pass failed; the fields above are then void.
  std::string error;
  /// Whether a pass did, and the file, line and text of the first diagnostic.
  bool passFailed = false;
  std::tuple<std::string, int, std::string> firstError;
};

/// `pipeline` is MLIR's textual form. Safe to call from several threads.
RunResult runPipeline(const std::string &text, const std::string &pipeline,
                      int tritonMinor);

/// Each pass's name and summary.
std::map<std::string, std::string> passSummaries();

} // namespace warpweave
