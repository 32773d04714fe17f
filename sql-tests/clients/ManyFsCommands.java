import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.util.ToolRunner;

/** Runs each line of a file in Hadoop's FsShell, in one JVM. After each one's output it prints its exit status. */
public class ManyFsCommands {
  public static void main(String[] arguments) throws Exception {
    for (String line : Files.readAllLines(Path.of(arguments[0]))) {
      int status = ToolRunner.run(new Configuration(), new FsShell(), line.split(" "));
      System.out.print("\0" + (status & 255) + "\0");
    }
    System.out.flush();
  }
}
