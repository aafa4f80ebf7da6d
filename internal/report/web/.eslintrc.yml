root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2019}
rules:
  # The files are joined into one script and share its scope. tsc sees them together, and finds undefined names.
  no-undef: "off"
  no-unused-vars: [error, {vars: local}]
  eqeqeq: error
  no-var: error
  prefer-const: error
  no-eval: error
  # Text from a run must never be parsed as markup.
  no-restricted-properties: [error, {property: innerHTML}, {property: outerHTML}, {property: insertAdjacentHTML}]
