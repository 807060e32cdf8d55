import { expect, test } from 'vitest'
import { Checkpointer } from '../../src/storage/checkpointer.js'
import { systemClock } from '../../src/runtime/clock.js'
import { OpenFiles } from '../../src/storage/open-files.js'
import { writeState } from '../../src/storage/state-file.js'
import { batchOf } from './batches.js'
import { IDENTITY, LOG_PATH, openDirectory, openLog, writerFor } from './open-log.js'
import { SimulatedDisk, systemError } from './simulated-disk.js'

const identity = (clusterId) => ({ identify: (stored) => stored ?? { ...IDENTITY, clusterId } })

test('keeps its first identity through a power cut, in directories that it had to make', async () => {
  const disk = new SimulatedDisk()
  await openDirectory(disk.mount(), { path: '/a/b/c', ...identity('first') })
  disk.cutPower()
  const reopened = await openDirectory(disk.mount(), { path: '/a/b/c', ...identity('second') })
  expect(reopened.identity.clusterId).toBe('first')
})

test('makes durable the identity that a killed start left behind', async () => {
  const disk = new SimulatedDisk()
  disk.trap('syncDirectory', /data$/, () => disk.kill())
  await expect(openDirectory(disk.mount(), identity('first'))).rejects.toThrow(/simulated/)
  await openDirectory(disk.mount(), identity('second'))
  disk.cutPower()
  expect((await openDirectory(disk.mount(), identity('third'))).identity.clusterId).toBe('first')
})

test('starts beside another that is making the same parent directories', async () => {
  const disk = new SimulatedDisk()
  const opened = ['/a/b/one', '/a/b/two'].map((path) => openDirectory(disk.mount(), { path }))
  await Promise.all(opened)
  expect(disk.namesIn('/a/b')).toEqual(['one', 'two'])
})

test('gives up its lock when its identity is refused', async () => {
  const disk = new SimulatedDisk()
  await (await openDirectory(disk.mount())).close()
  const identify = ({ nodeId }) => Promise.reject(new Error(`Not node ${nodeId}`))
  await expect(openDirectory(disk.mount(), { identify })).rejects.toThrow('Not node 1')
  expect((await openDirectory(disk.mount())).identity).toEqual(IDENTITY)
})

test('keeps a changed identity, and the end of its metadata log, through a power cut', async () => {
  const disk = new SimulatedDisk()
  await writerFor((await openDirectory(disk.mount())).metadataLog())(batchOf(['a']))
  disk.kill()
  const identify = (stored) => ({ ...stored, isClustered: true })
  await (await openDirectory(disk.mount(), { identify })).deleteMetadataLog()
  disk.cutPower()
  const reopened = await openDirectory(disk.mount())
  expect(reopened.identity).toEqual({ ...IDENTITY, isClustered: true })
  expect(disk.namesIn('/data')).not.toContain('metadata')
  await reopened.deleteMetadataLog()
})

test('says so when it cannot delete its metadata log', async () => {
  const disk = new SimulatedDisk()
  const directory = await openDirectory(disk.mount())
  await writerFor(directory.metadataLog())(batchOf(['a']))
  disk.trap('rename', /deleted/, () => Promise.reject(systemError('EACCES', 'rename')))
  await expect(directory.deleteMetadataLog()).rejects.toThrow(/EACCES/)
})

test('refuses a newer format', async () => {
  const disk = new SimulatedDisk()
  await (await openDirectory(disk.mount())).close()
  await writeState(disk.mount(), '/data/odradek.json', { formatVersion: 3 })
  await expect(openDirectory(disk.mount())).rejects.toThrow(/has format 3.*Upgrade/)
})

test('refuses logs that it has no identity for', async () => {
  const disk = new SimulatedDisk()
  await (await openLog(disk)).write(batchOf(['a']))
  disk.cutPower()
  disk.remove('/data/odradek.json')
  await expect(openLog(disk)).rejects.toThrow(/holds data, but no odradek.json/)
})

test("does not give one topic's files to another of the same name", async () => {
  const disk = new SimulatedDisk()
  await (await openLog(disk)).write(batchOf(['a']))
  disk.cutPower()
  expect(String(disk.contentOf(`${LOG_PATH}/partition.metadata`))).toBe(
    'version: 0\ntopic_id: topic-id',
  )
  const directory = await openDirectory(disk.mount())
  expect(() => directory.partitionLog('orders', 0, 'other')).toThrow(/another topic/)
})

test('bounds its open files, and closes none that is in use', async () => {
  const disk = new SimulatedDisk()
  const files = new OpenFiles(disk.mount(), 2)
  const stats = disk.hold('stat', /busy/)
  const busy = files.use('/busy', { create: true }, (file) => file.size())
  for (const name of 'abcde') await files.use(`/${name}`, { create: true }, (file) => file.size())
  await expect.poll(() => disk.openFiles).toBe(2)
  const closed = files.close()
  await expect.poll(() => disk.openFiles).toBe(1)
  stats.release()
  await Promise.all([busy, closed])
  expect(disk.openFiles).toBe(0)
})

test('checkpoints the oldest tails once all together are too long to read at a restart', async () => {
  const checkpointer = new Checkpointer(systemClock, 3_600_000)
  const done = []
  const logs = [...'abcd'].map((name) => ({ checkpoint: async () => void done.push(name) }))
  for (const log of logs) checkpointer.noteGrowth(log, 100 * 2 ** 20)
  await expect.poll(() => done).toEqual(['a', 'b'])
  await checkpointer.stop()
})

test('does not make a long tail wait for many short ones', async () => {
  const checkpointer = new Checkpointer(systemClock, 3_600_000)
  const done = []
  const log = (name) => ({ checkpoint: async () => void done.push(name) })
  for (let n = 0; n < 1000; n++) checkpointer.noteGrowth(log('quiet'), 100)
  checkpointer.noteGrowth(log('busy'), 300 * 2 ** 20)
  await expect.poll(() => done).toContain('busy')
  await checkpointer.stop()
  expect(done).toEqual(['busy'])
})
