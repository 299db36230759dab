// Which columns of Blackwell's tensor memory a view has.
#pragma once

#include "warpweave/Analysis/SharedMemory.h"

namespace warpweave {

/// All columns that a memdesc can refer to, by the offsets that Triton's
/// allocation wrote. A buffer whose place is unknown may lie anywhere.
ByteRanges tensorColumnsOf(Value view);

} // namespace warpweave
