import { expect, test } from 'vitest'
import { MemoryFileSystem } from '../../src/storage/memory-file-system.js'
import { batchOf } from './batches.js'
import {
  openDirectory,
  openLog,
  TOPIC_ID,
  readAll,
  readAt,
  SEGMENTS,
  writerFor,
} from './open-log.js'
import { SimulatedDisk, systemError } from './simulated-disk.js'

test('closes a log at the call, and gives its name to an empty one in the same turn', async () => {
  const disk = new SimulatedDisk()
  const { directory, log, write } = await openLog(disk, { maxConcurrentWrites: 1 })
  await write(batchOf(['old']))
  const syncs = disk.hold('sync', SEGMENTS)
  const underWay = write(batchOf(['under way']))
  await expect.poll(syncs.count).toBe(1)
  const outcomes = Promise.allSettled([underWay, write(batchOf(['queued']))])

  const deletions = [directory.deletePartition('orders', 0)]
  directory.partitionLog('orders', 0, 'second').append(batchOf(['short-lived']))
  deletions.push(directory.deletePartition('orders', 0))
  const third = directory.partitionLog('orders', 0, 'third')
  const written = writerFor(third)(batchOf(['new']))
  const gone = { code: 'UNKNOWN_TOPIC_OR_PARTITION' }
  expect(await outcomes).toMatchObject([{ reason: gone }, { reason: gone }])
  await expect(readAt(log, 0)).rejects.toMatchObject(gone)
  syncs.release()
  await Promise.all([written, ...deletions])

  expect(await readAll(third)).toEqual(['new'])
  expect(disk.namesIn('/data')).toEqual(['odradek.json', 'orders-0'])
  expect(disk.openFiles).toBe(1)
  await directory.close()
  const reopened = await openDirectory(disk.mount())
  expect(reopened.storedPartitions()).toEqual([{ topic: 'orders', partition: 0, topicId: 'third' }])
})

test('frees a disk that takes no byte, no file and no rename', async () => {
  const disk = new SimulatedDisk()
  const { directory, log, write } = await openLog(disk)
  await write(batchOf(['x'.repeat(10_000)]))
  await log.checkpoint()
  disk.freeBytes = 0
  disk.trap('any', /./, ({ kind, create }) => {
    if (disk.freeBytes === 0 && (create || kind === 'rename')) throw systemError('ENOSPC', kind)
  })
  await directory.deletePartition('orders', 0)
  expect(disk.namesIn('/data')).toEqual(['odradek.json'])
})

test('logs a failure, and lists the partition at the next start', async () => {
  const disk = new SimulatedDisk()
  const { directory, write, logged } = await openLog(disk)
  await write(batchOf(['old']))
  disk.trap('rename', /deleted/, () => Promise.reject(systemError('EACCES', 'rename')))
  await directory.deletePartition('orders', 0)
  expect(logged).toMatchObject([{ level: 'error', path: '/data/orders-0' }])
  const recreated = directory.partitionLog('orders', 0, 'second')
  await expect(writerFor(recreated)(batchOf(['new']))).rejects.toThrow(/EACCES/)
  disk.kill()
  expect((await openDirectory(disk.mount())).storedPartitions()).toMatchObject([
    { topicId: TOPIC_ID },
  ])
})

test('leaves nothing in memory, where there is no volume to describe', async () => {
  const fileSystem = new MemoryFileSystem()
  const directory = await openDirectory(fileSystem)
  await writerFor(directory.partitionLog('orders', 0, TOPIC_ID))(batchOf(['a']))
  await directory.deletePartition('orders', 0)
  expect(await fileSystem.list('/data')).toEqual(['odradek.json'])
  expect(await directory.space()).toBeUndefined()
})
