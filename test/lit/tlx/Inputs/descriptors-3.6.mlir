!desc = !tt.tensordesc<tensor<64x64xf16>>
