#lanes = #ttg.blocked<{sizePerThread = [1, 128], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
#tmem = #ttng.tensor_memory_encoding<blockM = 128, blockN = 128, colStride = 1>
!sums = !ttg.memdesc<128x128xf32, #tmem, #ttng.tensor_memory, mutable>
!values = tensor<128x128xf32, #lanes>
!ring = !ttg.memdesc<2x1xi64, #flat, #smem, mutable>
