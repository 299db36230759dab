!desc = !tt.tensordesc<tensor<128x128xf16, #shared>>
