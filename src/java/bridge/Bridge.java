package combdb;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.File;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/**
 * Answers combdb's requests, each on a thread of its own. Standard input is a socket that carries both directions, so
 * nothing that a function prints can get into an answer.
 */
public final class Bridge {
    /** In the order of `Order` in jvm.rs. */
    enum Order { LOAD, BIND, RUN, RESUME, RELEASE }

    /** A function with its arguments' types, which combdb knows by a number. */
    interface Call {
        void run(Request request, Bytes answer) throws Exception;

        void release() throws Exception;
    }

    private static final class Jars extends URLClassLoader {
        Jars() {
            super(new URL[0], Bridge.class.getClassLoader());
        }

        void add(String path) throws IOException {
            addURL(new File(path).toURI().toURL());
        }
    }

    private static final int DONE = 0;
    private static final int EXCEPTION = 1;
    /** The JVM is not to be trusted afterwards. */
    private static final int ERROR = 2;

    private static final OutputStream SOCKET = new FileOutputStream(FileDescriptor.in);
    private static final Jars JARS = new Jars();
    private static final Map<Integer, Call> CALLS = new ConcurrentHashMap<>();

    public static void main(String[] arguments) {
        ExecutorService threads = Executors.newCachedThreadPool();
        DataInputStream socket = new DataInputStream(new FileInputStream(FileDescriptor.in));
        System.setIn(new ByteArrayInputStream(new byte[0]));
        try {
            try {
                while (true) {
                    byte[] message = new byte[Integer.reverseBytes(socket.readInt())];
                    socket.readFully(message);
                    threads.execute(() -> serve(new Request(message)));
                }
            } catch (EOFException sessionHasEnded) {
                // Functions that are being closed may finish.
                threads.shutdown();
                threads.awaitTermination(500, TimeUnit.MILLISECONDS);
            }
        } catch (Throwable failure) {
            failure.printStackTrace();
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }

    private static void serve(Request request) {
        Thread.currentThread().setContextClassLoader(JARS);
        try {
            try {
                carryOut(request);
            } catch (Throwable failure) {
                Bytes answer = newAnswer();
                answer.putText(describe(failure));
                send(request, failure instanceof Error ? ERROR : EXCEPTION, answer);
            }
        } catch (Throwable cannotAnswer) {
            Runtime.getRuntime().halt(1);
        }
    }

    private static void carryOut(Request request) throws Exception {
        Bytes answer = newAnswer();
        switch (request.order) {
            case LOAD:
                for (int left = request.body.getInt(); left > 0; left--) {
                    JARS.add(request.text());
                }
                Function.describe(Class.forName(request.text(), false, JARS), answer);
                break;
            case BIND:
                CALLS.put(request.call, new Function(request, JARS).bind(request, answer));
                break;
            case RUN:
                CALLS.get(request.call).run(request, answer);
                break;
            case RESUME:
                // The thread that waits gives the answer.
                ((TableCall) CALLS.get(request.call)).resume(request.id);
                return;
            case RELEASE:
                CALLS.remove(request.call).release();
                return;
        }
        answer(request, answer);
    }

    /** Leaves room for the length, the request's number and the outcome. */
    static Bytes newAnswer() {
        Bytes answer = new Bytes();
        answer.room(9).put(new byte[9]);
        return answer;
    }

    static void answer(Request request, Bytes answer) throws IOException {
        send(request, DONE, answer);
    }

    private static synchronized void send(Request request, int outcome, Bytes answer) throws IOException {
        answer.room(0).putInt(0, answer.size() - 9).putInt(4, request.id).put(8, (byte) outcome);
        SOCKET.write(answer.room(0).array(), 0, answer.size());
    }

    /** The exception that started the trouble, and the first place in the function's own code. */
    private static String describe(Throwable failure) {
        Throwable root = failure;
        String place = "";
        String context = "";
        for (int depth = 0; depth < 20; depth++) {
            for (StackTraceElement frame : root.getStackTrace()) {
                if (!frame.getClassName().matches("(java|javax|jdk|sun|combdb|org\\.apache\\.(hadoop|hive))\\..*")) {
                    place = ", at " + frame;
                    break;
                }
            }
            Throwable cause = root.getCause();
            if (cause == null) {
                break;
            }
            if (!place.isEmpty() && root.getMessage() != null && !root.getMessage().equals(cause.toString())) {
                context += root.getMessage() + ": ";
            }
            root = cause;
        }
        return context + root + place;
    }
}
