import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['target', 'sdk/js/types'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ['error', 'smart'],
      'prefer-const': ['error', { destructuring: 'all' }],
      // Users' text stays text.
      'no-restricted-properties': [
        'error',
        { property: 'innerHTML' },
        { property: 'outerHTML' },
        { property: 'insertAdjacentHTML' },
      ],
    },
  },
  { files: ['**/tests/**', '**/bench/**'], languageOptions: { globals: globals.node } },
];
