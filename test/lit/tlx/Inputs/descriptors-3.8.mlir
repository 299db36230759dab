!desc = !tt.tensordesc<64x64xf16>
