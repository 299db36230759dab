#include "Driver.h"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;
using warpweave::RunResult;

namespace {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

RunResult run(const std::string &text, const std::string &pipeline,
              int tritonMinor) {
  RunResult result = warpweave::runPipeline(text, pipeline, tritonMinor);
  if (!result.error.empty())
    throw Error(result.error);
  return result;
}

py::list decisionsOf(const RunResult &result) {
  using namespace py::literals;
  py::list decisions;
  for (const auto &[name, applied, reason, file, line] : result.decisions)
    decisions.append(py::dict("pass_name"_a = name, "applied"_a = applied,
                              "reason"_a = reason, "file"_a = file,
                              "line"_a = line));
  return decisions;
}

} // namespace

PYBIND11_MODULE(_C, module) {
  module.doc() = "warpweave's MLIR passes";
  py::register_local_exception<Error>(module, "Error", PyExc_RuntimeError);
  py::class_<RunResult>(module, "Result", py::module_local())
      .def_readonly("text", &RunResult::text)
      .def_readonly("changed", &RunResult::changed)
      .def_property_readonly("decisions", decisionsOf);
  module.def("run", run, py::arg("text"), py::arg("pipeline"),
             py::arg("triton_minor"), py::call_guard<py::gil_scoped_release>());
  module.def("passes", warpweave::passSummaries);
}
