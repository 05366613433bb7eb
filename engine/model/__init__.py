"""The transformer. Read linear, norms, mlp, attention, sublayer, block and transformer, in turn.

Letters in shape comments:
    N depth    d width    H heads    e = d/H    h hidden size    V alphabet size
    B batch    T context  M = B·T tokens

Activations are (features, M): one column a token. A norm's mean is then one small matrix
product, and every operation runs along the long axis, where numpy is fastest.

A layer declares its parameters when it is built. Its `forward` keeps what `backward` needs.
`backward` takes dy, the loss's gradient with respect to the output, writes its parameters'
gradients, and returns dx, the gradient with respect to the input.

Sixteen bits are emulated by `RoundedLinear` and `RoundedAttention`, which a first reading can skip.

The buffer rule. Layers reuse their large arrays from step to step, and take them from `Buffers`:
    own      Belongs to one layer, and lasts from its forward pass to its backward pass. What
             `forward` returns is such an array. No layer needs its own output again, so the
             caller may overwrite it; a layer's input must last until its backward pass.
    shared   Used in turn by all layers that ask for that name. What `backward` returns is such an
             array: it lasts only until the same kind of layer runs in the next sublayer.
"""
