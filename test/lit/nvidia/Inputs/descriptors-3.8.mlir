!desc = !tt.tensordesc<128x128xf16, #shared>
