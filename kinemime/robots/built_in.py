"""The built-in robots' names."""

BUILT_IN = {
    "adonis": "An upper body of 20 joints on fixed feet.",
    "adonis-biped": "The same upper body on two legs of 6 joints, standing free.",
    "avatar": "A kinematic figure of 65 joints with fingers, anchored at the hips.",
}
