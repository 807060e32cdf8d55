import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    // Vitest leaves one core unused by default, which on two cores is half.
    maxWorkers: '100%',
    projects: [
      {
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/interop/**'],
          globalSetup: ['test/support/build.js'],
          setupFiles: ['test/support/seed.ts'],
          testTimeout: 30_000,
          expect: { poll: { timeout: 20_000, interval: 5 } },
        },
      },
      {
        test: {
          name: 'interop',
          include: ['test/interop/**/*.test.ts'],
          globalSetup: ['test/support/build.js', 'test/interop/global-setup.js'],
          fileParallelism: false,
          testTimeout: 120_000,
          hookTimeout: 120_000,
          expect: { poll: { timeout: 60_000, interval: 20 } },
        },
      },
    ],
  },
})
