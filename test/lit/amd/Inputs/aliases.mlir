#rows = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [8, 8], warpsPerCTA = [8, 1], order = [1, 0]}>
#columns = #ttg.blocked<{sizePerThread = [8, 1], threadsPerWarp = [8, 8], warpsPerCTA = [1, 8], order = [0, 1]}>
#mma = #ttg.amd_mfma<{version = 4, warpsPerCTA = [4, 2], instrShape = [16, 16, 32], isTransposed = true}>
#plain = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
!tile = tensor<64x64xf16, #rows>
!turned = tensor<64x64xf16, #columns>
!pointers = tensor<64x64x!tt.ptr<f16>, #rows>
!left = tensor<64x64xf16, #ttg.dot_op<{opIdx = 0, parent = #mma, kWidth = 8}>>
!right = tensor<64x64xf16, #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 8}>>
!acc = tensor<64x64xf32, #mma>
!buffer = !ttg.memdesc<64x64xf16, #plain, #ttg.shared_memory, mutable>
!ring = !ttg.memdesc<2x64x64xf16, #plain, #ttg.shared_memory, mutable>
