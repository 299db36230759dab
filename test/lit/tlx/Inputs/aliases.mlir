#line = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
#open = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#first = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [2, 2], order = [1, 0]}>
#smem = #ttg.shared_memory
!ring = !ttg.memdesc<2x64x64xf16, #open, #smem, mutable>
!tile = !ttg.memdesc<64x64xf16, #open, #smem, mutable>
!columns = !ttg.memdesc<64x16xf16, #open, #smem, mutable>
!rows = !ttg.memdesc<4x64xf16, #open, #smem, mutable>
!flat = !ttg.memdesc<4096xf16, #line, #smem, mutable>
!ring8 = !ttg.memdesc<2x64x64xi8, #open, #smem, mutable>
!tile8 = !ttg.memdesc<64x64xi8, #open, #smem, mutable>
!bars = !ttg.memdesc<1x1xi64, #line, #smem, mutable>
!bar = !ttg.memdesc<1xi64, #line, #smem, mutable>
!half = tensor<64x64xf16, #first>
!acc = tensor<64x64xf32, #first>
!ints = tensor<64x64xi32, #first>
!pointers = tensor<64x64x!tt.ptr<f16>, #first>
#cells = #ttng.tensor_memory_encoding<blockM = 128, blockN = 128, colStride = 1>
#short = #ttng.tensor_memory_encoding<blockM = 64, blockN = 64, colStride = 1>
!talls = !ttg.memdesc<2x128x64xf16, #open, #smem, mutable>
!tall = !ttg.memdesc<128x64xf16, #open, #smem, mutable>
!sums = !ttg.memdesc<2x128x128xf32, #cells, #ttng.tensor_memory, mutable>
!sum = !ttg.memdesc<128x128xf32, #cells, #ttng.tensor_memory, mutable>
!shorts = !ttg.memdesc<1x64x64xf32, #short, #ttng.tensor_memory, mutable>
!short = !ttg.memdesc<64x64xf32, #short, #ttng.tensor_memory, mutable>
!responses = !ttg.memdesc<1x4xi32, #line, #smem, mutable>
!response = !ttg.memdesc<4xi32, #line, #smem, mutable>
