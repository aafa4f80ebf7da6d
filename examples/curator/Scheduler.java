import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.api.CuratorWatcher;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryForever;
import org.apache.curator.utils.ZKPaths;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Watcher.Event.EventType;

/**
 * A scheduler on Curator: one replica runs the job, and all of them follow how far it has got.
 *
 * <p>Its argument is latch (the default) or mutex, which are correct, or the name of a bug:
 * two-actors, orphaned-node or lost-watch.
 */
public final class Scheduler {
    private static final String ELECTION = "/scheduler/election";
    private static final String PROGRESS = "/scheduler/progress";
    private static final int SESSION_MILLIS = 8000;
    private static final int JOB_MILLIS = 500;
    private static final int JOBS_A_TURN = 4;

    private final CuratorFramework client = CuratorFrameworkFactory.newClient(
            System.getenv("ZABOTAGE_CONNECT"), SESSION_MILLIS, SESSION_MILLIS, new RetryForever(200));
    private final AtomicLong lastJob = new AtomicLong();
    private final AtomicBoolean inDoubt = new AtomicBoolean();

    public static void main(String[] args) throws Exception {
        String variant = args.length > 0 ? args[0] : "latch";
        if (!List.of("latch", "mutex", "two-actors", "orphaned-node", "lost-watch").contains(variant)) {
            System.err.println("usage: Scheduler [latch|mutex|two-actors|orphaned-node|lost-watch]");
            System.exit(2);
        }
        new Scheduler().run(variant);
    }

    private void run(String variant) throws Exception {
        client.getConnectionStateListenable().addListener((unused, state) -> {
            System.out.println("connection is " + state);
            if (!state.isConnected()) {
                inDoubt.set(true);
            }
        });
        client.start();
        for (String path : List.of(ELECTION, PROGRESS)) {
            try {
                client.create().creatingParentsIfNeeded().forPath(path, bytes(0));
            } catch (KeeperException.NodeExistsException e) {
                // Another replica was first.
            }
        }
        if (variant.equals("lost-watch")) {
            followByHand();
        } else {
            CuratorCache cache = CuratorCache.build(client, PROGRESS, CuratorCache.Options.SINGLE_NODE_CACHE);
            cache.listenable().addListener((type, before, after) -> progressed(after == null ? bytes(0) : after.getData()));
            cache.start();
        }
        switch (variant) {
            case "mutex" -> takeTurns();
            case "orphaned-node" -> electByHand();
            default -> elect(variant.equals("two-actors"));
        }
    }

    private void elect(boolean askOnlyOnce) throws Exception {
        try (LeaderLatch latch = new LeaderLatch(client, ELECTION)) {
            latch.start();
            while (true) {
                latch.await();
                // The bug takes leadership, once won, to last.
                runJobs(Long.MAX_VALUE, () -> askOnlyOnce || latch.hasLeadership());
            }
        }
    }

    private void takeTurns() throws Exception {
        while (true) {
            InterProcessMutex mutex = new InterProcessMutex(client, ELECTION);
            inDoubt.set(false);
            try {
                if (mutex.acquire(SESSION_MILLIS, TimeUnit.MILLISECONDS)) {
                    runJobs(JOBS_A_TURN, () -> !inDoubt.get());
                    mutex.release();
                }
            } catch (KeeperException e) {
                System.out.println("trying again after " + e);
            }
        }
    }

    /** The bug: without withProtection(), a retry leaves the first try's node ahead of the second's. */
    private void electByHand() throws Exception {
        while (true) {
            String node = client.create().withMode(CreateMode.EPHEMERAL_SEQUENTIAL).forPath(ELECTION + "/n-");
            int place;
            do {
                Thread.sleep(JOB_MILLIS);
                inDoubt.set(false);
                place = client.getChildren().forPath(ELECTION).stream().sorted().toList().indexOf(ZKPaths.getNodeFromPath(node));
                if (place == 0) {
                    runJobs(Long.MAX_VALUE, () -> !inDoubt.get());
                }
            } while (place >= 0);
        }
    }

    /** The bug: the watch goes with its session, and only an event about the node sets it again. */
    private void followByHand() throws Exception {
        CuratorWatcher again = event -> {
            if (event.getType() == EventType.NodeDataChanged) {
                followByHand();
            }
        };
        client.getData().usingWatcher(again).inBackground((unused, read) -> {
            if (read.getData() != null) {
                progressed(read.getData());
            }
        }).forPath(PROGRESS);
    }

    private void progressed(byte[] data) {
        lastJob.accumulateAndGet(Long.parseLong(new String(data, StandardCharsets.UTF_8)), Math::max);
    }

    private void runJobs(long most, BooleanSupplier leading) throws Exception {
        for (long done = 0; done < most && leading.getAsBoolean(); done++) {
            long job = lastJob.incrementAndGet();
            System.out.println("ran job " + job);
            client.setData().inBackground().forPath(PROGRESS, bytes(job));
            Thread.sleep(JOB_MILLIS);
        }
    }

    private static byte[] bytes(long number) {
        return Long.toString(number).getBytes(StandardCharsets.UTF_8);
    }
}
