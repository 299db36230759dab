#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [8, 1], order = [1, 0]}>
#rows = #ttg.slice<{dim = 1, parent = #blocked}>
#columns = #ttg.slice<{dim = 0, parent = #blocked}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [8, 1], instrShape = [16, 128, 16]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 2}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#flat = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
#smem = #ttg.shared_memory
!tile = tensor<128x128xf16, #blocked>
!offsets = tensor<128x128xi32, #blocked>
!pointers = tensor<128x128x!tt.ptr<f16>, #blocked>
!acc = tensor<128x128xf32, #mma>
!half = tensor<128x128xf16, #mma>
!left = tensor<128x128xf16, #left>
!operand = !ttg.memdesc<128x128xf16, #shared, #smem>
!buffer = !ttg.memdesc<128x128xf16, #shared, #smem, mutable>
!mbarrier = !ttg.memdesc<1xi64, #flat, #smem, mutable>
#blocked4 = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#mma4 = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
!tile4 = tensor<128x128xf16, #blocked4>
!acc4 = tensor<128x128xf32, #mma4>
!half4 = tensor<128x128xf16, #mma4>
