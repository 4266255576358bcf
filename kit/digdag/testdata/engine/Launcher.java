package io.digdag.cli; // the options of Run are visible only here

import java.io.File;
import java.util.Collections;

/** Launcher FILE SESSION is `digdag run FILE --session SESSION`, with no settings of this user's and no network. */
public class Launcher {
    public static void main(String[] args) throws Exception {
        System.setSecurityManager(new SecurityManager() {
            @Override public void checkPermission(java.security.Permission permission) {}
            @Override public void checkPermission(java.security.Permission permission, Object context) {}
            @Override public void checkConnect(String host, int port) { throw new SecurityException("no network: " + host); }
            @Override public void checkListen(int port) { throw new SecurityException("no network"); }
        });
        Run run = new Run();
        run.env = Collections.singletonMap("XDG_CONFIG_HOME", new File(".digdag/config").getAbsolutePath());
        run.out = run.err = System.out;
        run.args.add(args[0]);
        run.sessionString = args[1];
        try {
            run.main();
        } catch (SystemExitException failed) { // a task has failed; any other error exits with 1
            System.out.println(failed.getMessage());
            System.exit(3);
        }
        System.exit(0);
    }
}
